rule fetch_encoder:
    """Download DINOv2, on the machine that submits."""
    output:
        encoder=directory("work/fetch_encoder/{job}"),
    log:
        "work/logs/fetch_encoder/{job}.log",
    localrule: True
    conda:
        "../../envs/models.yaml"
    threads: 1
    resources:
        machine=1,
        mem_mb=plan.mem_mb(1000),
        runtime=plan.minutes(60),
    params:
        step=plan.step,
    shell:
        "{params.step:q} --output {output.encoder} --log {log}"


rule embed:
    """Embed images, or take their embeddings from the cache."""
    input:
        encoder=plan.input("encoder"),
        dataset=plan.input("dataset"),
        images=plan.input("images"),
    output:
        embeddings=directory("work/embed/{job}"),
    log:
        "work/logs/embed/{job}.log",
    benchmark:
        "work/benchmarks/embed/{job}.tsv"
    conda:
        "../../envs/models.yaml"
    threads: plan.threads
    resources:
        machine=1,
        mem_mb=plan.mem_mb(4000, each=0.01),
        runtime=plan.minutes(30, each=0.005),
    params:
        step=plan.step,
        data_dir=plan.setting("data_dir"),
    shell:
        "{params.step:q} --output {output.embeddings} --log {log}"
        " --encoder {input.encoder} --dataset {input.dataset} --images {input.images}"
        " --data-dir {params.data_dir:q}"


rule find_scenes:
    """Group the images that show one scene."""
    input:
        images=plan.input("images"),
        embeddings=plan.input("embeddings"),
    output:
        scenes=directory("work/find_scenes/{job}"),
    log:
        "work/logs/find_scenes/{job}.log",
    benchmark:
        "work/benchmarks/find_scenes/{job}.tsv"
    conda:
        "../../envs/models.yaml"
    threads: plan.threads
    resources:
        machine=1,
        mem_mb=plan.mem_mb(2000, each=0.02),
        runtime=plan.minutes(30, each=0.002),
    params:
        step=plan.step,
    shell:
        "{params.step:q} --output {output.scenes} --log {log}"
        " --images {input.images} --embeddings {input.embeddings}"


rule sample_production:
    """Draw images and video frames from production's files."""
    output:
        sample=directory("work/sample_production/{job}"),
    log:
        "work/logs/sample_production/{job}.log",
    conda:
        "../../envs/core.yaml"
    threads: 1
    resources:
        machine=1,
        mem_mb=plan.mem_mb(4000),
        runtime=plan.minutes(120),
    params:
        step=plan.step,
        path=plan.setting("path"),
        metadata=plan.setting("metadata"),
        seed=plan.setting("seed"),
    shell:
        "{params.step:q} --output {output.sample} --log {log}"
        " --path {params.path:q} --metadata {params.metadata:q} --seed {params.seed:q}"


rule coverage:
    """Set production's conditions beside those of the scored images."""
    input:
        dataset=plan.input("dataset"),
        embeddings=plan.input("embeddings"),
        production=plan.input("production"),
        production_embeddings=plan.input("production_embeddings"),
    output:
        coverage=directory("work/coverage/{job}"),
    log:
        "work/logs/coverage/{job}.log",
    conda:
        "../../envs/models.yaml"
    threads: 1
    resources:
        machine=1,
        mem_mb=plan.mem_mb(2000, each=0.02),
        runtime=plan.minutes(30, each=0.002),
    params:
        step=plan.step,
        group_columns=plan.setting("group_columns"),
        seed=plan.setting("seed"),
    shell:
        "{params.step:q} --output {output.coverage} --log {log}"
        " --dataset {input.dataset} --embeddings {input.embeddings} --production {input.production}"
        " --production-embeddings {input.production_embeddings}"
        " --group-columns {params.group_columns:q} --seed {params.seed:q}"
