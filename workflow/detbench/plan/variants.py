"""One way to run a model, and what the jobs that time it need."""

from dataclasses import dataclass
from functools import cached_property

from detbench.config.schema import Hardware
from detbench.measure.machine import device_name
from detbench.measure.steps import Device, Setup
from detbench.plan.jobs import Input, Placement
from detbench.plan.prepared import PreparedDataset
from detbench.report.run_key import RunKey
from detbench.runtimes import Format


def placement_on(hardware: Hardware, threads: int) -> Placement:
    gpus = int(hardware.device == "cuda" and not hardware.slurm_gres)
    return Placement(threads, gpus, hardware.slurm_partition, hardware.slurm_gres)


@dataclass(frozen=True)
class Variant:
    """`image_size` is None for the model's own. `batch_size` is no part of a run's key: only throughput varies it."""

    preprocessing: str
    format: Format
    hardware_name: str
    hardware: Hardware
    image_size: int | None = None
    tile: int | None = None
    batch_size: int = 1

    def key(self, dataset: str, model: str) -> RunKey:
        return RunKey(
            dataset, model, self.preprocessing, str(self.format), self.hardware_name, self.image_size, self.tile
        )

    @cached_property
    def device(self) -> Device:
        return Device(self.hardware.device, self.hardware.expect, self.hardware.cuda_graphs)

    @cached_property
    def environment(self) -> list[object]:
        """The machine and the runtime's libraries. The machine that submits cannot see a partition's nodes."""
        hardware = self.hardware
        on_cluster = hardware.slurm_partition and [hardware.slurm_partition, hardware.slurm_gres]
        return [on_cluster or device_name(hardware.device), self.format.backend.versions()]

    def placement(self, threads: int) -> Placement:
        return placement_on(self.hardware, threads)


@dataclass(frozen=True)
class Timeable:
    """A variant's artifact, set up as it would be deployed. `modules` are those that running it loads by name."""

    variant: Variant
    subject: str
    artifact: Input
    setup: Setup
    data: PreparedDataset
    modules: tuple[str, ...]
    threads: int

    @property
    def inputs(self) -> dict[str, Input]:
        return {"artifact": self.artifact, "dataset": self.data.paths, "images": self.data.timing_sample}
