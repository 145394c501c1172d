"""Lines in the shape that Telegraf's default inputs give for one Linux server."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

CPU_STATES = [
    *("user", "system", "idle", "nice", "iowait"),
    *("irq", "softirq", "steal", "guest", "guest_nice"),
]


@dataclass(frozen=True)
class Series:
    """One line of a collection. `{host}` stands for the host tag, and fields are listed by kind."""

    key: str
    counters: str = ""  # Large integers that keep changing.
    constants: str = ""  # Large integers that stay the same.
    gauges: str = ""  # Small integers.
    zeros: str = ""  # Integers, such as error counts, that stay 0.
    percents: str = ""  # Ratios of clock ticks, as floats of full precision.
    unused_percents: str = ""  # Floats that stay 0.
    durations: str = ""  # Strings.

    def fields(self, dice: random.Random, magnitude: int) -> dict[str, str]:
        def values() -> Iterator[tuple[str, str]]:
            for number, name in enumerate(self.counters.split()):
                base = magnitude >> 3 * (number % 5)
                yield name, f"{base + dice.randrange(base // 8 + 1)}i"
            for number, name in enumerate(self.constants.split()):
                yield name, f"{magnitude << number % 4}i"
            for name in self.gauges.split():
                yield name, f"{dice.randrange(300)}i"
            for name in self.zeros.split():
                yield name, "0i"
            for name in self.percents.split():
                yield name, str(100 * dice.randrange(100) / dice.randrange(997, 1000))
            for name in self.unused_percents.split():
                yield name, "0"
            for name in self.durations.split():
                yield name, f'"{magnitude % 90} days, {dice.randrange(24)}:{dice.randrange(60):02}"'

        return dict(values())


_BUSY = " ".join(f"usage_{state}" for state in CPU_STATES[:3])
_UNUSED = " ".join(f"usage_{state}" for state in CPU_STATES[3:])

# Forty lines, so that a request of 1,000 holds whole collections and always has as many fields.
COLLECTION = [
    *(
        Series(f"cpu,cpu=cpu{core},{{host}}", percents=_BUSY, unused_percents=_UNUSED)
        for core in [*range(19), "-total"]
    ),
    *(
        Series(
            f"net,{{host}},interface={interface}",
            counters="bytes_recv bytes_sent packets_recv packets_sent",
            zeros="drop_in drop_out err_in err_out",
        )
        for interface in ["bond0", "docker0", "eno1", "eno2", "tun0", "vlan10", "vlan20"]
    ),
    *(
        Series(
            f"disk,device=nvme0n1p{number},fstype=ext4,{{host}},mode=rw,path={path}",
            counters="free used inodes_free inodes_used",
            constants="total inodes_total",
            percents="used_percent",
        )
        for number, path in enumerate(["/", "/boot", "/srv/data", "/var/log"], 1)
    ),
    *(
        Series(
            f"diskio,{{host}},name={name}",
            counters="read_bytes write_bytes reads writes read_time write_time io_time"
            " weighted_io_time merged_reads merged_writes",
            zeros="iops_in_progress",
        )
        for name in ["nvme0n1", "nvme1n1"]
    ),
    Series(
        "mem,{host}",
        counters="active available buffered cached committed_as dirty free inactive mapped"
        " page_tables shared slab sreclaimable sunreclaim swap_free used vmalloc_used",
        constants="commit_limit huge_page_size swap_total total vmalloc_total",
        zeros="high_free high_total huge_pages_free huge_pages_total low_free low_total"
        " swap_cached vmalloc_chunk write_back write_back_tmp",
        percents="available_percent used_percent",
    ),
    Series(
        "processes,{host}",
        gauges="idle running sleeping total total_threads",
        zeros="blocked stopped zombies",
    ),
    Series("swap,{host}", counters="free used", constants="total", percents="used_percent"),
    Series("swap,{host}", counters="in out"),
    Series("system,{host}", gauges="n_cpus n_users", percents="load1 load5 load15"),
    Series("system,{host}", counters="uptime"),
    Series("system,{host}", durations="uptime_format"),
]
FIELDS_PER_COLLECTION = sum(len(series.fields(random.Random(0), 1)) for series in COLLECTION)


def collections(dice: random.Random, host: str, count: int) -> Iterator[str]:
    """`count` collections from one host, without timestamps."""
    magnitudes = [dice.randrange(10**6, 10**10) for _ in COLLECTION]
    for _ in range(count):
        for series, magnitude in zip(COLLECTION, magnitudes, strict=True):
            fields = sorted(series.fields(dice, magnitude).items())
            key = series.key.format(host=f"host={host}")
            yield f"{key} " + ",".join(f"{name}={value}" for name, value in fields)
