"""ADNI's CSF, PET and MRI tables."""

import pandas as pd

from imbalmed_core.cohort import headers
from imbalmed_core.cohort.layouts.tidy import Tidy
from imbalmed_core.cohort.spec import Column

_REGIONS = {
    "Hippocampus": ("ST29SV", "ST88SV"),
    "Ventricles": ("ST37SV", "ST96SV", "ST30SV", "ST89SV"),
    "Entorhinal": ("ST24CV", "ST83CV"),
    "Fusiform": ("ST26CV", "ST85CV"),
    "MidTemp": ("ST40CV", "ST99CV"),
    "ICV": ("ST10CV",),
}
_REGIONAL_CHECKS = {
    "Hippocampus": ("HIPPOQC", "LHIPQC", "RHIPQC"),
    "Ventricles": ("VENTQC",),
    **dict.fromkeys(["Entorhinal", "Fusiform", "MidTemp"], ("TEMPQC",)),
}
_TRACERS = {"AV45": "fbp", "FBB": "fbb"}
COLUMNS = (
    *(name for group in (*_REGIONS.values(), *_REGIONAL_CHECKS.values()) for name in group),
    *("OVERALLQC", "STATUS", "IMAGETYPE", "ABETA42", "BATCH", "COMMENT"),
    *("TRACER", "SUMMARY_SUVR", "qc_flag", "ROINAME", "MEAN"),
)


def read_into(tidy: Tidy) -> None:
    table = tidy.source
    if table.find("ABETA42", "ABETA") and table.find("BATCH", "TAU", "PTAU"):
        _csf(tidy)
    if table.has("TRACER"):
        for name, tracer in _TRACERS.items():
            is_tracer = table.text("TRACER").str.lower() == tracer
            tidy.derive(name, tidy.number("SUMMARY_SUVR").where(is_tracer))
        tidy.leave_out(tidy.number("qc_flag") == 0, "the scan failed ADNI's quality control.")
    if table.has("ROINAME", "MEAN"):
        _fdg(tidy)
    if table.find(*(region for regions in _REGIONS.values() for region in regions)):
        _volumes(tidy)


def _visit(tidy: Tidy) -> list[pd.Series]:
    return [tidy.columns[headers.PERSON], tidy.source.text("VISCODE2", "VISCODE")]


def _csf(tidy: Tidy) -> None:
    table = tidy.source
    batch, comment = table.text("BATCH").str.upper(), table.text("COMMENT")
    # Batches before the ninth were measured by AlzBio3, under the same column names.
    is_elecsys = table.has("ABETA42") or batch.str.contains(r"BIOMK(?:9|1\d)").any()
    is_median = batch == "MEDIAN"
    has_median = is_median.groupby(_visit(tidy)).transform("any")
    tidy.leave_out(has_median & ~is_median, "the median of this sample's batches is used instead.")
    tidy.leave_out(comment.str.contains("(?i)hemoly"), "the sample was haemolysed.")
    for name in ("ABETA", "TAU", "PTAU"):
        if header := table.find(f"{name}42", name):
            cells = table.text(header)
            # A result beyond the assay's range may stand in the comment alone.
            bound = comment.str.extract(rf"(?i)(?<![a-z]){name}(?:42)?\s*([<>]\s*\d+)")[0].fillna(
                ""
            )
            cells = cells.mask(cells == "", bound)
            tidy.take(name, header, Column(method="Elecsys" if is_elecsys else "AlzBio3"), cells)


def _fdg(tidy: Tidy) -> None:
    """The meta-region's uptake over that of the pons and vermis, which is on a row of its own."""
    region, mean = tidy.source.text("ROINAME").str.lower(), tidy.number("MEAN")
    scan = [*_visit(tidy), tidy.columns[headers.DATE]]
    reference = mean.where(region == "top50ponsvermis").groupby(scan).transform("first")
    tidy.derive("FDG", (mean.where(region == "metaroi") / reference).round(6))


def _volumes(tidy: Tidy) -> None:
    table = tidy.source
    overall = table.text("OVERALLQC").str.lower()
    tidy.leave_out(overall == "fail", "the segmentation failed ADNI's quality control.")
    # Of a visit's images, the best checked is used whole, so that its volumes belong together.
    doubt = 4 * (overall != "pass") + 2 * (table.text("STATUS").str.lower() == "partial")
    doubt += 8 * (overall == "fail") + table.text("IMAGETYPE").str.lower().str.startswith("accel")
    is_best = doubt.groupby(_visit(tidy)).rank(method="first") == 1
    tidy.leave_out(~is_best, "another image of this visit is used instead.")
    # The longitudinal pipeline has seen the person's later scans.
    method = "FreeSurfer longitudinal" if "UCSFFSL" in table.name.upper() else "FreeSurfer"
    for name, regions in _REGIONS.items():
        failed = (overall == "hippocampus only") & (name != "Hippocampus")
        for check in _REGIONAL_CHECKS.get(name, ()):
            failed |= table.text(check).str.lower() == "fail"
        tidy.notes += table.noted(
            "left out", f"{name} failed its regional check.", rows=failed & is_best
        )
        tidy.derive(name, tidy.sum_of(regions, [-1, -4]).mask(failed), method)
