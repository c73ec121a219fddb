rule throughput:
    """Put one batch size and number of workers under load, with the machine to itself and a GPU for each worker."""
    input:
        artifact=plan.input("artifact"),
        single=plan.input("single"),
        video=plan.input("video"),
        dataset=plan.input("dataset"),
        images=plan.input("images"),
    output:
        throughput=directory("work/throughput/{job}"),
    log:
        "work/logs/throughput/{job}.log",
    conda:
        "../../envs/models.yaml"
    threads: plan.threads
    resources:
        machine=plan.whole_machine,
        mem_mb=plan.mem_mb(4000, each=4000),
        runtime=plan.minutes(90),
        gpu=plan.gpu,
        **plan.turns(),
        **plan.slurm("--exclusive"),
    params:
        step=plan.step,
    shell:
        "{params.step:q} --output {output} --log {log}"
