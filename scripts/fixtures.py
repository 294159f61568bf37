"""Makes the edited fixtures, testdata/formats and testdata/bad, from one real recording.

usage: python scripts/fixtures.py

It needs PyTorch, for the files that torch.save writes, and the zstd program. A CPU build will do.
"""

from __future__ import annotations

import bz2
import collections
import copy
import gzip
import io
import json
import lzma
import pickle
import random
import subprocess
import zipfile
from pathlib import Path
from typing import Any, Callable, Iterator

import torch

TESTDATA = Path(__file__).resolve().parent.parent / "testdata"
RECORDING = TESTDATA / "snapshots" / "thirty-holes-oom.pickle.xz"
DEEP = 1_000_000


def edited(snapshot: Any, edit: Callable[[Any], object]) -> bytes:
    snapshot = copy.deepcopy(snapshot)
    edit(snapshot)
    return pickle.dumps(snapshot, 4)


def blocks(snapshot: Any) -> Iterator[Any]:
    for segment in snapshot["segments"]:
        yield from segment["blocks"]


def move_to_device_3(snapshot: Any) -> None:
    for item in snapshot["segments"] + snapshot["external_annotations"]:
        item["device"] = 3
    snapshot["device_traces"] = [[], [], [], snapshot["device_traces"][0]]


def raise_addresses(snapshot: Any) -> None:
    """Past 2^63, as on some accelerators."""
    for item in [*snapshot["segments"], *blocks(snapshot), *snapshot["device_traces"][0]]:
        for key in {"address", "addr"} & set(item):
            item[key] += 0xFF00 << 48


def add_unknown_fields(snapshot: Any) -> None:
    snapshot["from_the_future"] = {"a": [1.5, None]}
    snapshot["device_traces"][0].insert(5, {"action": "teleport", "addr": 1, "size": 2})
    for item in [*snapshot["segments"], *snapshot["device_traces"][0]]:
        item["colour"] = "blue"


def add_foreign_objects(snapshot: Any) -> None:
    snapshot["extras"] = [collections.OrderedDict(a=1), {1, 2}, b"bytes", Path("a"), 1 << 200]


def add_markup(snapshot: Any) -> None:
    for item in [*blocks(snapshot), *snapshot["device_traces"][0]]:
        for frame in item["frames"]:
            frame["name"] = "\x1b[2J</script><b>x"


def reordered(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: reordered(value[key]) for key in reversed(value)}
    return [reordered(item) for item in value] if isinstance(value, list) else value


def torch_saved(value: Any, zipped: bool = True) -> bytes:
    out = io.BytesIO()
    torch.save(value, out, _use_new_zipfile_serialization=zipped)
    return out.getvalue()


def in_zip(data: bytes) -> bytes:
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr(zipfile.ZipInfo("snapshot.pickle"), data, zipfile.ZIP_DEFLATED)
    return out.getvalue()


def formats(snapshot: Any) -> dict[str, bytes]:
    plain = pickle.dumps(snapshot, 4)
    return {
        **{f"protocol{number}.pickle": pickle.dumps(snapshot, number) for number in (0, 1, 2, 3, 5)},
        "plain.json": json.dumps(snapshot).encode(),
        "bom-crlf.json": json.dumps(snapshot, indent=1).replace("\n", "\r\n").encode("utf-8-sig"),
        "pickle-named.json": plain,
        "torch-save.pt": torch_saved(snapshot),
        "torch-save-legacy.pt": torch_saved(snapshot, zipped=False),
        "archive.zip": in_zip(plain),
        "bzip2.pickle.bz2": bz2.compress(plain),
        "gzip.pickle.gz": gzip.compress(plain, mtime=0),
        "xz.bin": lzma.compress(plain),
        "zstd.pickle.zst": subprocess.run(["zstd", "-c"], input=plain, stdout=subprocess.PIPE, check=True).stdout,
        "bare-list.pickle": pickle.dumps(snapshot["segments"], 4),
        "cut-short.pickle": plain[: len(plain) * 9 // 10],
        "trailing-bytes.pickle": plain + b"\r\n\0",
        "keys-reordered.pickle": pickle.dumps(reordered(snapshot), 4),
        "device-3.pickle": edited(snapshot, move_to_device_3),
        "high-addresses.pickle": edited(snapshot, raise_addresses),
        "unknown-fields.pickle": edited(snapshot, add_unknown_fields),
        "foreign-objects.pickle": edited(snapshot, add_foreign_objects),
    }


def bad(snapshot: Any) -> dict[str, bytes]:
    loop: list[Any] = []
    loop.append(loop)
    noise = random.Random(1)
    return {
        "checkpoint.pt": torch_saved({"weight": torch.ones(4)}),
        "deep.json": b"[" * DEEP + b"]" * DEEP,
        "deep.pickle": b"\x80\x02" + b"]" * DEEP + b"a" * (DEEP - 1) + b".",
        "empty.pickle": b"",
        "huge-frame.pickle": b"\x80\x04\x95" + (1 << 40).to_bytes(8, "little"),
        "huge-memo-index.pickle": b"\x80\x02}r\xff\xff\xff\x7f.",
        "huge-string.pickle": b"\x80\x04\x8d" + (1 << 62).to_bytes(8, "little") + b"x",
        "lfs-pointer.pickle": b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n",
        "markup-in-names.pickle": edited(snapshot, add_markup),
        "missing-memo.pickle": b"\x80\x04h\x09.",
        "noise.pickle": bytes(noise.randrange(256) for _ in range(4000)),
        "profiler-timeline.json": json.dumps([[1, 2], [[0] * 9] * 2]).encode(),
        "quiet.log": b"step 1 loss 2.3\nstep 2 loss 2.1\n",
        "self-reference.pickle": pickle.dumps({"segments": loop}, 4),
        "wrong-types.pickle": pickle.dumps({"segments": [{"total_size": "big", "blocks": 7}]}, 4),
    }


def main() -> None:
    snapshot = pickle.loads(lzma.decompress(RECORDING.read_bytes()))
    for folder, files in (("formats", formats(snapshot)), ("bad", bad(snapshot))):
        for name, data in files.items():
            (TESTDATA / folder / f"{name}.xz").write_bytes(lzma.compress(data))


if __name__ == "__main__":
    main()
