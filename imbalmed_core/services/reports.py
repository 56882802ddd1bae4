"""Reports on stored patients. Each is recorded as it is handed out."""

from collections.abc import Sequence

from imbalmed_core.explain.assessment import assess_visits
from imbalmed_core.files import File
from imbalmed_core.jobs.progress import Progress, silent
from imbalmed_core.report.fhir import risk_assessment
from imbalmed_core.report.pdf import Extras, patient_report
from imbalmed_core.risk.model import RiskModel
from imbalmed_core.services import exports, scans
from imbalmed_core.services.workspace import Workspace, visits_for
from imbalmed_core.workspace.records import Patient, Visit


def issue_reports(
    workspace: Workspace,
    model: RiskModel,
    seen: Sequence[tuple[Patient, Visit]],
    *,
    comment: str = "",
    for_family: bool = False,
    as_fhir: bool = False,
    progress: Progress = silent,
) -> list[File]:
    cohort, clinic = visits_for(model, seen), workspace.site.clinic
    made: list[tuple[int, File, bytes]] = []
    header, *inputs = exports.input_lines(cohort)
    names = exports.report_names(cohort, ".json" if as_fhir else ".pdf")
    for (patient, visit), assessment, name, line in zip(
        seen, assess_visits(model, cohort), names, inputs, strict=True
    ):
        progress(len(made) / len(seen), "Writing reports")
        if as_fhir:
            data = risk_assessment(model, assessment)
        else:
            scan = scans.summary(workspace, model, patient, visit)
            data = patient_report(
                model, assessment, Extras(scan, clinic.name, clinic.logo, comment, for_family)
            )
        made.append((patient.key or 0, File(name, data), header + line))
    workspace.reports.add(model, made)
    return [file for _, file, _ in made]
