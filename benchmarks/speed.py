"""Times through the command, Python and the page: `python -m benchmarks.speed`."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from playwright.sync_api import expect

from benchmarks.cohorts import wide_table
from imbalmed_core import RiskModel
from imbalmed_core.explain.assessment import assess_visits
from imbalmed_core.report.pdf import patient_report
from imbalmed_core.services.workspace import Workspace
from tests.browser.driver import PAGES, Dashboard, chromium, server

PATIENTS = 1340
# Polled in the browser, so that the driver's own waits are not counted.
OPENED = """async () => {
    const start = performance.now();
    while (document.querySelectorAll('.js-plotly-plot .main-svg').length < 9
           || !document.body.innerText.includes('PDF report'))
        await new Promise(requestAnimationFrame);
    return (performance.now() - start) / 1000;
}"""


def timed(label, work):
    start = time.perf_counter()
    result = work()
    print(f"{label:58}{time.perf_counter() - start:7.2f} s", flush=True)
    return result


def command(folder, line):
    arguments = [sys.executable, "-m", "imbalmed_core", *line.split()]
    subprocess.run(arguments, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def commands(folder):
    table, spec = wide_table(PATIENTS, seed=7)
    table.to_csv(folder / "cohort.csv", index=False)
    table[table["diagnosis"] == "MCI"].head(1).to_csv(folder / "one.csv", index=False)
    table.head(100).to_csv(folder / "hundred.csv", index=False)
    (folder / "spec.toml").write_text(spec)
    for line in (
        "--help",
        "train cohort.csv --spec spec.toml --out model",
        "predict model one.csv --out risks.csv",
        "predict model cohort.csv --out risks.csv",
        "explain model hundred.csv --out reasons.csv",
        "report model one.csv --out one.pdf",
        "report model hundred.csv --out reports",
    ):
        timed(f"imbalmed {line}", lambda line=line: command(folder, line))


def python(folder):
    model = RiskModel.load(folder / "model")
    patient = model.read(folder / "one.csv")
    assessment = timed("Assess and explain a patient", lambda: next(assess_visits(model, patient)))
    timed("Their PDF, the first of a process", lambda: patient_report(model, assessment))
    workspace = Workspace(folder / "home")
    cohort = model.read(folder / "cohort.csv")
    timed(f"Store {PATIENTS:,} patients", lambda: workspace.add_patients(cohort, "Benchmark"))
    workspace.models.choose(workspace.models.add(model))


def page(folder):
    with server(folder / "home") as (address, process), chromium() as browser:
        dashboard = Dashboard(browser, address)
        timed("Page: the list, on a cold server", dashboard.open)
        waits = []
        for row in range(8):
            dashboard.click_row(row)
            waits.append(dashboard.page.evaluate(OPENED))
            dashboard.go_to("Patients")
        print(f"{'Page: click to patient with charts and PDF, first':58}{waits[0]:7.2f} s")
        print(f"{'Page: the same, median of seven more':58}{statistics.median(waits[1:]):7.2f} s")
        timed("Page: export the list", lambda: dashboard.download("Export as CSV"))
        for title in PAGES:
            dashboard.go_to(title)
        dashboard.click("Train a model", "tab")
        dashboard.upload("Files of the cohort", folder / "cohort.csv", folder / "spec.toml")
        dashboard.page.get_by_role("button", name="Train", exact=True).click()
        trained = dashboard.page.get_by_text("The model is trained")
        timed("Page: train", lambda: expect(trained).to_be_visible(timeout=300_000))
        memory = psutil.Process(process.pid).memory_info().rss / 2**20
        print(f"{'Server memory after every page and training':58}{memory:7.0f} MB")


if __name__ == "__main__":
    print(f"{PATIENTS:,} simulated patients × 130 features")
    with tempfile.TemporaryDirectory() as scratch:
        for part in (commands, python, page):
            part(Path(scratch))
