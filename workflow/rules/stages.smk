# Targets that stop early, as in `detbench run bench.yaml -- datasets`.


rule datasets:
    """Every dataset fetched, checked, split and compared with production."""
    input:
        plan.jobs("export_split", "coverage", after=("prepare_dataset",)),


rule artifacts:
    """Every model trained, exported, converted and built."""
    input:
        plan.jobs("export", "resize", "convert", "rebatch", "build_engine"),


rule predictions:
    """Every run's detections."""
    input:
        plan.jobs("predict", "join_folds", "baseline", "read_predictions"),


rule timings:
    """Every run timed."""
    input:
        plan.jobs("time", "head_to_head", "throughput"),


rule scores:
    """Every run's accuracy, with nothing timed."""
    input:
        plan.jobs("score", "choose_thresholds", "score_corruption", "score_production", "score_edge_cases", "leakage_gap"),
