rule read_predictions:
    """Read and check the predictions that another tool saved."""
    input:
        dataset=plan.input("dataset"),
    output:
        detections=directory("work/read_predictions/{job}"),
    log:
        "work/logs/read_predictions/{job}.log",
    conda:
        "../../envs/core.yaml"
    threads: 1
    resources:
        machine=1,
        mem_mb=plan.mem_mb(2000, each=0.2),
        runtime=plan.minutes(30, each=0.002),
    params:
        step=plan.step,
        path=plan.setting("path"),
        name=plan.setting("name"),
        ties=plan.setting("ties"),
        nms_iou=plan.setting("nms_iou"),
        form=plan.setting("form"),
    shell:
        "{params.step:q} --output {output.detections} --log {log}"
        " --dataset {input.dataset}"
        " --path {params.path:q} --name {params.name:q} --ties {params.ties:q} --nms-iou {params.nms_iou:q}"
        " --form {params.form:q}"


rule join_folds:
    """Join the detections of the folds' models, with their scores on one scale."""
    input:
        dataset=plan.input("dataset"),
        detections=plan.input("detections"),
        references=plan.input("references"),
    output:
        detections=directory("work/join_folds/{job}"),
    log:
        "work/logs/join_folds/{job}.log",
    conda:
        "../../envs/core.yaml"
    threads: 1
    resources:
        machine=1,
        mem_mb=plan.mem_mb(2000, each=0.2),
        runtime=plan.minutes(30, each=0.002),
    params:
        step=plan.step,
        folds=plan.setting("folds"),
    shell:
        "{params.step:q} --output {output.detections} --log {log}"
        " --dataset {input.dataset} --detections {input.detections} --references {input.references}"
        " --folds {params.folds:q}"


rule score:
    """COCO metrics, intervals, subgroups and errors of one run, from all its shards."""
    input:
        dataset=plan.input("dataset"),
        detections=plan.input("detections"),
        exported=plan.input("exported"),
        model=plan.input("model"),
    output:
        score=directory("work/score/{job}"),
    log:
        "work/logs/score/{job}.log",
    benchmark:
        "work/benchmarks/score/{job}.tsv"
    conda:
        plan.if_given("model", "../../envs/models.yaml", otherwise="../../envs/core.yaml")
    threads: 1
    resources:
        machine=1,
        mem_mb=plan.mem_mb(2000, each=0.2),
        runtime=plan.minutes(60, each=0.01),
    params:
        step=plan.step,
        classes=plan.setting("classes"),
        trained_on=plan.setting("trained_on"),
        conf_speed=plan.setting("conf_speed"),
        max_detections=plan.setting("max_detections"),
        resamples=plan.setting("resamples"),
        min_precision=plan.setting("min_precision"),
        engine=plan.setting("engine"),
        exports=plan.setting("exports"),
        made_by=plan.setting("made_by"),
        is_fitted=plan.setting("is_fitted"),
    shell:
        "{params.step:q} --output {output.score} --log {log}"
        " --dataset {input.dataset} --detections {input.detections} --exported {input.exported}"
        " --model {input.model}"
        " --classes {params.classes:q} --trained-on {params.trained_on:q} --conf-speed {params.conf_speed:q}"
        " --max-detections {params.max_detections:q} --resamples {params.resamples:q}"
        " --min-precision {params.min_precision:q} --engine {params.engine:q} --exports {params.exports:q}"
        " --made-by {params.made_by:q} --is-fitted {params.is_fitted:q}"


rule choose_thresholds:
    """One run's thresholds, where the requirements name some classes, and what they give."""
    input:
        dataset=plan.input("dataset"),
        detections=plan.input("detections"),
    output:
        thresholds=directory("work/choose_thresholds/{job}"),
    log:
        "work/logs/choose_thresholds/{job}.log",
    conda:
        "../../envs/core.yaml"
    threads: 1
    resources:
        machine=1,
        mem_mb=plan.mem_mb(2000, each=0.2),
        runtime=plan.minutes(30, each=0.002),
    params:
        step=plan.step,
        classes=plan.setting("classes"),
        goals=plan.setting("goals"),
        conf_speed=plan.setting("conf_speed"),
        max_detections=plan.setting("max_detections"),
        seed=plan.setting("seed"),
        min_precision=plan.setting("min_precision"),
    shell:
        "{params.step:q} --output {output.thresholds} --log {log}"
        " --dataset {input.dataset} --detections {input.detections}"
        " --classes {params.classes:q} --goals {params.goals:q} --conf-speed {params.conf_speed:q}"
        " --max-detections {params.max_detections:q} --seed {params.seed:q} --min-precision {params.min_precision:q}"


rule score_corruption:
    """The mAP of one run under one corruption at one severity."""
    input:
        dataset=plan.input("dataset"),
        detections=plan.input("detections"),
    output:
        score=directory("work/score_corruption/{job}"),
    log:
        "work/logs/score_corruption/{job}.log",
    conda:
        "../../envs/core.yaml"
    threads: 1
    resources:
        machine=1,
        mem_mb=plan.mem_mb(2000, each=0.2),
        runtime=plan.minutes(30, each=0.002),
    params:
        step=plan.step,
        classes=plan.setting("classes"),
        name=plan.setting("name"),
        severity=plan.setting("severity"),
        max_detections=plan.setting("max_detections"),
        resamples=plan.setting("resamples"),
    shell:
        "{params.step:q} --output {output.score} --log {log}"
        " --dataset {input.dataset} --detections {input.detections}"
        " --classes {params.classes:q} --name {params.name:q} --severity {params.severity:q}"
        " --max-detections {params.max_detections:q} --resamples {params.resamples:q}"


rule score_production:
    """The mAP of one run, weighted to production's mix."""
    input:
        dataset=plan.input("dataset"),
        detections=plan.input("detections"),
        coverage=plan.input("coverage"),
    output:
        score=directory("work/score_production/{job}"),
    log:
        "work/logs/score_production/{job}.log",
    conda:
        "../../envs/core.yaml"
    threads: 1
    resources:
        machine=1,
        mem_mb=plan.mem_mb(2000, each=0.2),
        runtime=plan.minutes(30, each=0.002),
    params:
        step=plan.step,
        classes=plan.setting("classes"),
        max_detections=plan.setting("max_detections"),
        resamples=plan.setting("resamples"),
    shell:
        "{params.step:q} --output {output.score} --log {log}"
        " --dataset {input.dataset} --detections {input.detections} --coverage {input.coverage}"
        " --classes {params.classes:q} --max-detections {params.max_detections:q} --resamples {params.resamples:q}"


rule score_edge_cases:
    """One run's boxes on the user's hard images."""
    input:
        dataset=plan.input("dataset"),
        detections=plan.input("detections"),
    output:
        score=directory("work/score_edge_cases/{job}"),
    log:
        "work/logs/score_edge_cases/{job}.log",
    conda:
        "../../envs/core.yaml"
    threads: 1
    resources:
        machine=1,
        mem_mb=plan.mem_mb(2000, each=0.2),
        runtime=plan.minutes(30),
    params:
        step=plan.step,
        classes=plan.setting("classes"),
        label_classes=plan.setting("label_classes"),
        conf_speed=plan.setting("conf_speed"),
        max_detections=plan.setting("max_detections"),
    shell:
        "{params.step:q} --output {output.score} --log {log}"
        " --dataset {input.dataset} --detections {input.detections}"
        " --classes {params.classes:q} --label-classes {params.label_classes:q} --conf-speed {params.conf_speed:q}"
        " --max-detections {params.max_detections:q}"


rule leakage_gap:
    """What a split by frame adds to the score of a split by group."""
    input:
        leaky_dataset=plan.input("leaky_dataset"),
        leaky_detections=plan.input("leaky_detections"),
        grouped_dataset=plan.input("grouped_dataset"),
        grouped_detections=plan.input("grouped_detections"),
    output:
        gap=directory("work/leakage_gap/{job}"),
    log:
        "work/logs/leakage_gap/{job}.log",
    conda:
        "../../envs/core.yaml"
    threads: 1
    resources:
        machine=1,
        mem_mb=plan.mem_mb(2000, each=0.2),
        runtime=plan.minutes(30, each=0.002),
    params:
        step=plan.step,
        classes=plan.setting("classes"),
        max_detections=plan.setting("max_detections"),
        resamples=plan.setting("resamples"),
    shell:
        "{params.step:q} --output {output.gap} --log {log}"
        " --leaky-dataset {input.leaky_dataset} --leaky-detections {input.leaky_detections}"
        " --grouped-dataset {input.grouped_dataset} --grouped-detections {input.grouped_detections}"
        " --classes {params.classes:q} --max-detections {params.max_detections:q} --resamples {params.resamples:q}"
