rule train:
    """Train a model on the training split, or on all folds but one. After a kill it goes on from its last checkpoint."""
    input:
        dataset=plan.input("dataset"),
        base=plan.input("base"),
    output:
        weights=directory("work/train/{job}"),
    log:
        "work/logs/train/{job}.log",
    benchmark:
        "work/benchmarks/train/{job}.tsv"
    conda:
        "../../envs/models.yaml"
    threads: plan.threads
    resources:
        machine=1,
        mem_mb=plan.mem_mb(8000),
        runtime=plan.minutes(30, each=0.02),
        gpu=plan.gpu,
        **plan.slurm(),
    params:
        step=plan.step,
        trainer=plan.setting("trainer"),
        seed=plan.setting("seed"),
        fold=plan.setting("fold"),
        device=plan.setting("device"),
        architecture=plan.setting("architecture"),
        image_size=plan.setting("image_size"),
        epochs=plan.setting("epochs"),
        options=plan.setting("options"),
        command=plan.setting("command"),
        folder=plan.setting("folder"),
    shell:
        "{params.step:q} --output {output.weights} --log {log}"
        " --dataset {input.dataset} --base {input.base}"
        " --trainer {params.trainer:q} --seed {params.seed:q} --fold {params.fold:q} --device {params.device:q}"
        " --architecture {params.architecture:q} --image-size {params.image_size:q} --epochs {params.epochs:q}"
        " --options {params.options:q} --command {params.command:q} --folder {params.folder:q}"


checkpoint resolve_model:
    """Fetch a model's weights, on the machine that submits, and see that they load."""
    input:
        trained=plan.input("trained"),
    output:
        model=directory("work/resolve_model/{job}"),
    log:
        "work/logs/resolve_model/{job}.log",
    localrule: True
    conda:
        "../../envs/models.yaml"
    threads: 1
    resources:
        machine=1,
        mem_mb=plan.mem_mb(6000),
        runtime=plan.minutes(60),
    params:
        step=plan.step,
        spec=plan.setting("spec"),
        data_dir=plan.setting("data_dir"),
        commit=plan.setting("commit"),
    shell:
        "{params.step:q} --output {output.model} --log {log}"
        " --trained {input.trained}"
        " --spec {params.spec:q} --data-dir {params.data_dir:q} --commit {params.commit:q}"


rule resize:
    """Load a model for another input size, or rewrite its fixed graph for it and check that on the dataset's images."""
    input:
        model=plan.input("model"),
        dataset=plan.input("dataset"),
    output:
        model=directory("work/resize/{job}"),
    log:
        "work/logs/resize/{job}.log",
    benchmark:
        "work/benchmarks/resize/{job}.tsv"
    conda:
        "../../envs/models.yaml"
    threads: 1
    resources:
        machine=1,
        mem_mb=plan.mem_mb(8000),
        runtime=plan.minutes(60),
    params:
        step=plan.step,
        image_size=plan.setting("image_size"),
    shell:
        "{params.step:q} --output {output.model} --log {log}"
        " --model {input.model} --dataset {input.dataset}"
        " --image-size {params.image_size:q}"


rule export:
    """Write the ONNX file for one preprocessing, and check it on a few of the dataset's images."""
    input:
        model=plan.input("model"),
        dataset=plan.input("dataset"),
    output:
        artifact=directory("work/export/{job}"),
    log:
        "work/logs/export/{job}.log",
    benchmark:
        "work/benchmarks/export/{job}.tsv"
    conda:
        "../../envs/models.yaml"
    threads: 1
    resources:
        machine=1,
        mem_mb=plan.mem_mb(8000),
        runtime=plan.minutes(60),
    params:
        step=plan.step,
        preprocessing=plan.setting("preprocessing"),
        image_size=plan.setting("image_size"),
    shell:
        "{params.step:q} --output {output.artifact} --log {log}"
        " --model {input.model} --dataset {input.dataset}"
        " --preprocessing {params.preprocessing:q} --image-size {params.image_size:q}"


rule convert:
    """Narrow the ONNX file to fp16 or int8, and put it in its runtime's own form."""
    input:
        artifact=plan.input("artifact"),
        dataset=plan.input("dataset"),
        images=plan.input("images"),
    output:
        artifact=directory("work/convert/{job}"),
    log:
        "work/logs/convert/{job}.log",
    benchmark:
        "work/benchmarks/convert/{job}.tsv"
    conda:
        "../../envs/models.yaml"
    threads: 1
    resources:
        machine=1,
        mem_mb=plan.mem_mb(8000),
        runtime=plan.minutes(120),
    params:
        step=plan.step,
        format=plan.setting("format"),
        calibration=plan.setting("calibration"),
    shell:
        "{params.step:q} --output {output.artifact} --log {log}"
        " --artifact {input.artifact} --dataset {input.dataset} --images {input.images}"
        " --format {params.format:q} --calibration {params.calibration:q}"


rule rebatch:
    """Make an artifact take several images in one inference, and check that each gets the boxes that it gets alone."""
    input:
        artifact=plan.input("artifact"),
        dataset=plan.input("dataset"),
    output:
        artifact=directory("work/rebatch/{job}"),
    log:
        "work/logs/rebatch/{job}.log",
    benchmark:
        "work/benchmarks/rebatch/{job}.tsv"
    conda:
        "../../envs/models.yaml"
    threads: 1
    resources:
        machine=1,
        mem_mb=plan.mem_mb(8000, each=500),
        runtime=plan.minutes(60),
    params:
        step=plan.step,
        format=plan.setting("format"),
        batch_size=plan.setting("batch_size"),
        export=plan.setting("export"),
    shell:
        "{params.step:q} --output {output.artifact} --log {log}"
        " --artifact {input.artifact} --dataset {input.dataset}"
        " --format {params.format:q} --batch-size {params.batch_size:q} --export {params.export:q}"


rule baseline:
    """Fit a naive baseline, and predict with it."""
    input:
        dataset=plan.input("dataset"),
    output:
        detections=directory("work/baseline/{job}"),
    log:
        "work/logs/baseline/{job}.log",
    benchmark:
        "work/benchmarks/baseline/{job}.tsv"
    conda:
        "../../envs/core.yaml"
    threads: 1
    resources:
        machine=1,
        mem_mb=plan.mem_mb(2000, each=0.02),
        runtime=plan.minutes(30, each=0.005),
    params:
        step=plan.step,
        name=plan.setting("name"),
        seed=plan.setting("seed"),
    shell:
        "{params.step:q} --output {output.detections} --log {log}"
        " --dataset {input.dataset}"
        " --name {params.name:q} --seed {params.seed:q}"
