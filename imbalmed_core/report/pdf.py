"""A patient's assessment as a PDF. The template gets it as JSON, so text is never markup."""

import base64
import datetime
import json
import math
from functools import cache
from importlib.resources import files
from typing import Any

import pandas as pd
import typst

from imbalmed_core import palette, phrases
from imbalmed_core.errors import InputError
from imbalmed_core.explain.assessment import Assessment
from imbalmed_core.explain.volumes import ScanSummary
from imbalmed_core.phrases import percent, percent_range, points
from imbalmed_core.risk import description
from imbalmed_core.risk.facts import EVERYONE
from imbalmed_core.risk.model import RiskModel

_MOST_REASONS = 9


@cache
def _fonts() -> typst.Fonts:
    return typst.Fonts()


def patient_report(
    model: RiskModel, assessment: Assessment, scan: ScanSummary | None = None
) -> bytes:
    content = _content(model, assessment) | {"scan": _scan(scan) if scan else None}
    template = files(__package__).joinpath("patient.typ").read_bytes()
    try:
        # PDF/A suits a medical record, and refuses a letter that no font can show.
        return typst.compile(
            template,
            font_paths=_fonts(),
            sys_inputs={"content": json.dumps(content)},
            pdf_standards="a-2b",
        )
    except typst.TypstError as error:
        if "PDF/A" not in error.message:
            raise
        raise InputError(
            "The report holds a letter that no font on this computer can show. Install a font "
            "for that script (the Noto fonts cover nearly all), then start IMBALMED again."
        ) from error


def _content(model: RiskModel, assessment: Assessment) -> dict[str, Any]:
    facts = model.facts
    accuracy = pd.DataFrame()
    if facts and facts.risk and assessment.risks:
        group = assessment.diagnosis if assessment.diagnosis in facts.risk else EVERYONE
        accuracy = description.risk_table(facts, group)
    return {
        "colours": {
            name: getattr(palette, name.upper())
            for name in ("ink", "muted", "grid", "fused", "cohort")
        },
        "research_use": phrases.RESEARCH_USE,
        "simulated": phrases.SIMULATED * assessment.simulated,
        "printed": datetime.date.today().isoformat(),
        "name": assessment.name,
        "patient_id": assessment.patient_id,
        "date": assessment.date or "not recorded",
        "details": assessment.details,
        "notes": assessment.notes,
        "caution": description.caution(model) * bool(assessment.risks),
        "risk": _risk(model, assessment) if assessment.risks else None,
        "diagnoses": [
            [phrases.DIAGNOSIS_LABELS[name], chance, percent(chance), palette.DIAGNOSES[name]]
            for name, chance in assessment.diagnoses.items()
        ],
        "inputs": [
            {
                "label": modality.label,
                "colour": modality.colour,
                "given": [
                    [each.variable.label, each.text + " (not used)" * bool(each.left_out)]
                    for each in modality.findings
                    if each.value is not None
                ],
                "missing": phrases.listed(
                    (each.variable.label for each in modality.findings if each.value is None), 40
                ),
            }
            for modality in assessment.modalities
        ],
        "model": {
            "title": model.trained.title,
            "id": model.id,
            "about": list(description.about(model).items()),
            "accuracy": [list(accuracy.columns), *accuracy.to_numpy().tolist()],
            "method": description.METHOD,
        },
    }


def _scan(scan: ScanSummary) -> dict[str, Any]:
    return {
        "title": scan.title,
        "volumes": [list(scan.volumes.columns), *scan.volumes.to_numpy().tolist()],
        "notes": " ".join(scan.notes),
        "sections": [base64.b64encode(png).decode() for png in scan.sections],
        "legend": list(scan.legend.items()),
    }


def _risk(model: RiskModel, assessment: Assessment) -> dict[str, Any]:
    horizon, risks = assessment.usual_horizon, assessment.risks
    steps = assessment.steps(horizon, _MOST_REASONS)
    highest = max(max(risk.high, risk.cohort or 0) for risk in risks.values())
    return {
        "outcome": phrases.OUTCOME_LABELS[model.trained.spec.outcome.cause],
        "horizon": horizon,
        "peers": assessment.peers,
        "top": math.ceil(5 * highest) / 5,
        "horizons": [
            vars(risk)
            | {"months": months, "text": percent(risk.value)}
            | {"interval": percent_range(risk.low, risk.high)}
            for months, risk in risks.items()
        ],
        "of_hundred": assessment.of_hundred(horizon),
        "frequency": assessment.frequency(horizon),
        "base": [risks[horizon].base, f"{risks[horizon].base:.1%}"],
        "end": [risks[horizon].value, f"{risks[horizon].value:.1%}"],
        "steps": [vars(step) | {"text": points(step.change)} for step in steps],
        "modalities": [
            {
                "label": modality.label,
                "colour": modality.colour,
                "coverage": modality.coverage,
                "alone": [percent(modality.alone[h]) if modality.alone else "–" for h in risks],
                "share": points(modality.share(horizon)) if modality.alone else "–",
            }
            for modality in assessment.modalities
        ],
    }
