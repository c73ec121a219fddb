"""`detbench track`."""

import argparse
import os

from detbench.base.extras import require_extras
from detbench.base.urls import hide_secrets
from detbench.report.tracking import track
from detbench.results.reading import find_results

# By default it logs each table that it makes, prints each run's URL, and tries a dead server for four minutes.
SETTINGS = {
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
}


def main(args: argparse.Namespace) -> None:
    require_extras([("mlflow", "`detbench track`")])
    os.environ.update(SETTINGS | os.environ)
    run_id, is_new = track(find_results(args.results), args.mlflow, args.experiment)
    place = f"the run {run_id} of the experiment {args.experiment}, at {hide_secrets(args.mlflow)}"
    print(f"Logged as {place}." if is_new else f"These results are already logged, as {place}.")
