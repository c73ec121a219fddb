rule fetch:
    """Download and unpack, on the machine that submits: compute nodes often have no network."""
    output:
        paths=directory("work/fetch/{job}"),
    log:
        "work/logs/fetch/{job}.log",
    benchmark:
        "work/benchmarks/fetch/{job}.tsv"
    localrule: True
    conda:
        "../../envs/core.yaml"
    threads: 1
    resources:
        machine=1,
        mem_mb=plan.mem_mb(1000),
        runtime=plan.minutes(240),
    params:
        step=plan.step,
        source=plan.setting("source"),
        data_dir=plan.setting("data_dir"),
    shell:
        "{params.step:q} --output {output.paths} --log {log}"
        " --source {params.source:q} --data-dir {params.data_dir:q}"


rule generate:
    """Draw the demo's factory-line dataset."""
    output:
        dataset=directory("work/generate/{job}"),
    log:
        "work/logs/generate/{job}.log",
    conda:
        "../../envs/core.yaml"
    threads: 1
    resources:
        machine=1,
        mem_mb=plan.mem_mb(1000),
        runtime=plan.minutes(10),
    params:
        step=plan.step,
        parts=plan.setting("parts"),
        seed=plan.setting("seed"),
    shell:
        "{params.step:q} --output {output.dataset} --log {log}"
        " --parts {params.parts:q} --seed {params.seed:q}"


rule check_images:
    """Decode every image once, before any model runs."""
    input:
        fetched=plan.input("fetched"),
    output:
        images=directory("work/check_images/{job}"),
    log:
        "work/logs/check_images/{job}.log",
    benchmark:
        "work/benchmarks/check_images/{job}.tsv"
    conda:
        "../../envs/core.yaml"
    threads: plan.threads
    resources:
        machine=1,
        mem_mb=plan.mem_mb(4000, each=0.01),
        runtime=plan.minutes(120, each=0.002),
    params:
        step=plan.step,
        source=plan.setting("source"),
        limit=plan.setting("limit"),
        seed=plan.setting("seed"),
        given=plan.setting("given"),
    shell:
        "{params.step:q} --output {output.images} --log {log}"
        " --fetched {input.fetched}"
        " --source {params.source:q} --limit {params.limit:q} --seed {params.seed:q} --given {params.given:q}"


checkpoint prepare_dataset:
    """Read labels and metadata; group, split and audit. Shards and samples are planned from what it finds."""
    input:
        images=plan.input("images"),
        fetched=plan.input("fetched"),
        scenes=plan.input("scenes"),
    output:
        dataset=directory("work/prepare_dataset/{job}"),
    log:
        "work/logs/prepare_dataset/{job}.log",
    benchmark:
        "work/benchmarks/prepare_dataset/{job}.tsv"
    conda:
        "../../envs/core.yaml"
    threads: 1
    resources:
        machine=1,
        mem_mb=plan.mem_mb(4000, each=0.02),
        runtime=plan.minutes(60, each=0.001),
    params:
        step=plan.step,
        source=plan.setting("source"),
        basis=plan.setting("basis"),
        classes=plan.setting("classes"),
        score_classes=plan.setting("score_classes"),
        memory=plan.setting("memory"),
        by_frame=plan.setting("by_frame"),
        needs_boxes=plan.setting("needs_boxes"),
        score_split=plan.setting("score_split"),
        where=plan.setting("where"),
        ignore_classes=plan.setting("ignore_classes"),
        as_pycocotools=plan.setting("as_pycocotools"),
    shell:
        "{params.step:q} --output {output.dataset} --log {log}"
        " --images {input.images} --fetched {input.fetched} --scenes {input.scenes}"
        " --source {params.source:q} --basis {params.basis:q} --classes {params.classes:q}"
        " --score-classes {params.score_classes:q} --memory {params.memory:q} --by-frame {params.by_frame:q}"
        " --needs-boxes {params.needs_boxes:q} --score-split {params.score_split:q} --where {params.where:q}"
        " --ignore-classes {params.ignore_classes:q}"
        " --as-pycocotools {params.as_pycocotools:q}"


rule export_split:
    """Write the split as COCO JSON, as a YOLO data.yaml and as a table."""
    input:
        dataset=plan.input("dataset"),
    output:
        split=directory("work/export_split/{job}"),
    log:
        "work/logs/export_split/{job}.log",
    conda:
        "../../envs/core.yaml"
    threads: 1
    resources:
        machine=1,
        mem_mb=plan.mem_mb(2000, each=0.02),
        runtime=plan.minutes(30, each=0.001),
    params:
        step=plan.step,
        exports=plan.setting("exports"),
        basis=plan.setting("basis"),
    shell:
        "{params.step:q} --output {output.split} --log {log}"
        " --dataset {input.dataset}"
        " --exports {params.exports:q} --basis {params.basis:q}"
