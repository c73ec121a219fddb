"""What `--help` shows of each command in use. The first is also in the list of all commands."""

EXAMPLES = {
    "val": ["best.onnx my-dataset", "best.pt data.yaml --split test --image-size 640"],
    "run": ["detbench.yaml", "demo -d demo-run"],
    "benchmark": ["--model yolov8n yolov8s --preprocessing native uniform"],
    "merge": ["laptop jetson -d both"],
    "check": ["--candidate new --against old", "my-run --allow-unsure", "--candidate best --against ./last-week"],
    "history": ["week-1 week-2 week-3 -o history.html"],
    "track": ["--mlflow sqlite:///mlflow.db"],
    "ship": ["-o release", "my-run --run best -o release"],
    "report": ["-o shared.html --no-pictures"],
    "score": ["instances_val.json new.json old.json"],
    "audit": ["my-dataset --fail-on-leak", "my-dataset --metadata clips.csv --group-by clip"],
    "init": ["my-dataset --model best.onnx"],
    "clean": ["--dry-run"],
    "list": [""],
    "doctor": ["detbench.yaml"],
}


def _block(lines: list[str]) -> str:
    return "\n".join(
        ["examples:" if len(lines) > 1 else "example:", *(f"  detbench {line}".rstrip() for line in lines)]
    )


def examples_of(command: str) -> str:
    return _block([f"{command} {words}" for words in EXAMPLES[command]])


def an_example_of_each() -> str:
    return _block([f"{command} {own[0]}" for command, own in EXAMPLES.items()])
