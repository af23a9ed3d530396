"""Installing from a loopback server that holds seeded weights in each entry's published layout."""

import csv
import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import torch
from model_samples import biomedia_checkpoint, head, nnunet_v1, nnunet_v2, own_model, seeded

from tumorseg.cli import main
from tumorseg.errors import InputError
from tumorseg.inference.framing import Scan
from tumorseg.inference.predictor import predict
from tumorseg.models import store
from tumorseg.models.catalogue import CATALOGUE, SAMPLE, SAMPLE_CASE, Download
from tumorseg.models.download import fetch
from tumorseg.models.home import default_names, installed_folder
from tumorseg.models.listing import choices
from tumorseg.models.loading import load_model, load_models
from tumorseg.models.model import Model
from tumorseg.models.networks.mednext import MedNeXt
from tumorseg.models.networks.synthstrip import SynthStrip
from tumorseg.sequences import Sequence

GLIOMODA = ("t1c-t2f-t1n-t2w", "t1c-t2f-t1n-t2w_ResEncL", "t1c-t2f", "t1c-t1n", "t2f-t1n", "t1c")
PAYLOAD = np.random.default_rng(0).bytes(400_000)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path.rpartition("/")[2]
        if name not in server.files:
            self.send_error(404)
            return
        start = int(self.headers["Range"][6:-1]) if server.ranges else 0
        server.starts.append(start)
        body = server.files[name][start:]
        self.send_response(206 if server.ranges else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: server.cuts.pop(0)] if server.cuts else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("TUMORSEG_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def server(monkeypatch):
    """`offer(name, content)` serves a file, and points the catalogue's entry of that name at it."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.cuts, server.starts, server.ranges = {}, [], [], True
        server.address = f"http://127.0.0.1:{server.server_port}"

        def offer(name, content):
            server.files[name] = content
            checksum = f"sha256:{hashlib.sha256(content).hexdigest()}"
            download = Download(f"{server.address}/{name}", checksum, len(content) / 1e6)
            if name in CATALOGUE:
                monkeypatch.setitem(CATALOGUE, name, replace(CATALOGUE[name], download=download))
            return download

        server.offer = offer
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def zip_of(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return zipped({file.relative_to(folder).as_posix(): file.read_bytes() for file in files})


def saved(checkpoint):
    content = io.BytesIO()
    torch.save(checkpoint, content)
    return content.getvalue()


def gliomoda(folder):
    for name in GLIOMODA:
        channels = name.partition("_")[0].split("-")
        nnunet_v2(folder / name, channels, folds=["all"], residual="Res" in name)
    return zipped({"weights.zip": zip_of(folder), "__MACOSX/._weights.zip": b"?"})


def brats2020(folder):
    trainer = "nnUNetTrainerV2BraTSRegions_DA4_BN_BD__nnUNetPlansv2.1_bs5"
    nnunet_v1(folder / "3d_fullres" / "Task082_BraTS2020" / trainer, folds=5)
    return zip_of(folder)


def hd_bet(folder):
    return zip_of(nnunet_v2(folder, ["MRI"], {"background": 0, "a": 1}, ["all"], masked=False))


def monai_bundle(folder):
    from monai.networks.nets import SegResNet

    return saved(seeded(lambda: SegResNet(3, 16, 4, 3, 0.2, blocks_down=(1, 2, 2, 4))).state_dict())


def synthstrip(folder):
    """The keys and shapes of the published checkpoint, written out."""
    levels = {
        "encoder": zip((1, 16, 32, 64, 64, 64), (16, 32, 64, 64, 64, 64), strict=True),
        "decoder": zip((64, 128, 128, 128, 128, 96), (64, 64, 64, 64, 64, 32), strict=True),
    }
    shapes = {"remaining.0": (16, 48), "remaining.1": (16, 16), "remaining.2": (1, 16)}
    for part, widths in levels.items():
        for level, (inputs, width) in enumerate(widths):
            shapes |= {f"{part}.{level}.0": (width, inputs), f"{part}.{level}.1": (width, width)}
    weights = seeded(lambda: SynthStrip(1, 1)).state_dict()
    assert {k: w.shape[:2] for k, w in weights.items() if w.ndim > 1} == {
        f"{name}.conv.weight": shape for name, shape in shapes.items()
    }
    weights["remaining.2.conv.weight"] *= 20
    return saved({"model_state_dict": weights, "epoch": np.int64(3)})


LAYOUTS = {
    "gliomoda": gliomoda,
    "nnunet-brats2020": brats2020,
    "monai-brats": monai_bundle,
    "hd-bet": hd_bet,
    "synthstrip": synthstrip,
}


def passes(folder):
    return None


def assert_predicts(model, small):
    if small and max(model.spec.patch) > 64:
        model = Model(replace(model.spec, patch=(64, 64, 64), tiling="monai"), model.folder)
    images = head((60, 60, 60) if "any" in model.spec.sequences else (24, 24, 24))
    probabilities = predict(model, Scan(images[: len(model.spec.sequences)]), "fast").probabilities
    assert len(probabilities) == len(model.spec.outputs)
    assert probabilities.std() > 0.01


def test_every_entry_with_a_download_has_a_layout_here():
    assert set(LAYOUTS) == {name for name, entry in CATALOGUE.items() if entry.download}


@pytest.mark.parametrize(
    ("name", "small"),
    [
        *((name, True) for name in LAYOUTS),
        *(pytest.param(n, False, marks=pytest.mark.slow) for n in ("monai-brats", "synthstrip")),
    ],
)
def test_each_entry_installs_and_predicts(name, small, server, tmp_path, home):
    server.offer(name, LAYOUTS[name](tmp_path / "published"))
    seen = []
    store.install(name, [], passes, lambda stage, fraction: seen.append(stage))
    assert seen[0] == f"Downloading {name}"
    model = load_model(name)
    assert (model.spec.licence, len(model.folds)) == (
        CATALOGUE[name].licence,
        1 + 4 * ("2020" in name),
    )
    assert_predicts(model, small)
    assert {file.suffix for file in home.glob("[dm]*/**/*") if file.is_file()} == {
        ".json",
        ".safetensors",
    }
    assert default_names() == ["builtin"]


def test_mednext_checkpoints_are_imported_as_folds(tmp_path):
    with pytest.raises(InputError, match="no download is known"):
        store.install("mednext-biomedia", [], passes)
    networks = [seeded(lambda: MedNeXt(4, 3, [1] * 9, [2] * 9, 5, 4), seed) for seed in (0, 1)]
    files = [biomedia_checkpoint(tmp_path / f"{n}.ckpt", one) for n, one in enumerate(networks)]
    store.install("mednext-biomedia", files, passes)
    model, window = load_model("mednext-biomedia"), torch.randn(1, 4, 32, 32, 32)
    assert torch.equal(model.network(1)(window), networks[1](window))
    assert_predicts(model, small=True)


def test_gliomoda_runs_the_member_that_makes_most_of_the_sequences(server, tmp_path):
    server.offer("gliomoda", gliomoda(tmp_path / "published"))
    store.install("gliomoda", [], passes)
    for given, member in (
        ("t1 t1c t2 flair", "t1c-t2f-t1n-t2w"),
        ("t1 t1c flair", "t1c-t2f"),
        ("t1 flair", "t2f-t1n"),
        ("t1c", "t1c"),
    ):
        assert (
            load_model("gliomoda", list(map(Sequence, given.split()))).name == f"gliomoda/{member}"
        )
    assert load_model("gliomoda").spec.sequences == ("t1c", "flair", "t1", "t2")
    assert load_model(f"gliomoda/{GLIOMODA[1]}").spec.network["residual"]
    with pytest.raises(InputError, match="no model for T1 alone"):
        load_model("gliomoda", [Sequence.T1])


def test_files_that_contradict_the_catalogue_are_refused(server, tmp_path):
    nnunet_v2(tmp_path / "published" / "t1c-t2f", ["FLAIR", "T1c"])
    server.offer("gliomoda", zip_of(tmp_path / "published"))
    with pytest.raises(InputError, match=r"has the sequences \['flair', 't1c'\]"):
        store.install("gliomoda", [], passes)


@pytest.mark.parametrize("ranges", [True, False])
def test_a_cut_connection_is_resumed(ranges, server):
    server.cuts, server.ranges = [150_000], ranges
    assert fetch(server.offer("file", PAYLOAD), "file").read_bytes() == PAYLOAD
    assert (len(server.starts), server.starts[1] > 100_000) == (2, ranges)


def test_a_download_that_stalls_is_resumed_by_the_next_command(server):
    download, server.cuts = server.offer("file", PAYLOAD), [150_000, 0]
    with pytest.raises(InputError, match="try again to resume"):
        fetch(download, "file")
    assert fetch(download, "file").read_bytes() == PAYLOAD
    assert server.starts[-1] > 100_000


def test_downloads_go_through_the_proxy(server, monkeypatch):
    download = server.offer("file", PAYLOAD)
    monkeypatch.setenv("http_proxy", server.address)
    monkeypatch.setenv("no_proxy", "elsewhere")
    asked = []
    monkeypatch.setattr(Handler, "log_message", lambda self, *_: asked.append(self.path))
    assert fetch(download, "file").read_bytes() == PAYLOAD
    assert asked == [download.url], "only a proxy is asked for the whole address"


@pytest.mark.parametrize(
    "fault", ["checksum", "file", "../../out", "/out", r"..\out", "weights", "Dice"]
)
def test_a_bad_copy_never_replaces_a_good_one(fault, server, tmp_path, home):
    good = hd_bet(tmp_path / "published")
    server.offer("hd-bet", good)
    store.install("hd-bet", [], passes)
    before = {file: file.stat().st_mtime_ns for file in (home / "models").rglob("*")}
    sources, check, cause = [], passes, fault
    if fault == "checksum":
        server.files["hd-bet"] = good[:-1] + b"?"
    elif fault == "file":
        sources, cause = [tmp_path / "published" / "plans.json"], "wrong checksum"
    elif fault == "weights":
        (tmp_path / "published" / "fold_all" / "checkpoint_final.pth").write_bytes(b"?")
        server.offer("hd-bet", zip_of(tmp_path / "published"))
        cause = "damaged"
    elif fault == "Dice":
        check = lambda folder: "its Dice is 0"  # noqa: E731
    else:
        server.offer("hd-bet", zipped({"plans.json": b"{}", fault: b"?"}))
        cause = "leaves the folder"
    with pytest.raises(InputError, match=cause):
        store.install("hd-bet", sources, check)
    assert {file: file.stat().st_mtime_ns for file in (home / "models").rglob("*")} == before
    assert not [*tmp_path.rglob("*out"), *home.rglob("*.part")]


def test_the_default_changes_only_when_asked_and_goes_with_its_model(tmp_path, capsys):
    store.install("mine", [own_model(tmp_path / "trained").folder], passes)
    assert main(["models", "default", "absent"]) == 2
    assert main(["models", "default", "mine"]) == 0
    assert [model.name for model in load_models()] == ["mine"]
    assert main(["models", "list"]) == 0
    assert "mine: mine\n  Status      ready, the default" in capsys.readouterr().out
    for name in ("..", "../home", "builtin", "absent"):
        assert main(["models", "remove", name]) == 2
    assert main(["models", "remove", "mine"]) == 0
    assert default_names() == ["builtin"]
    assert not installed_folder("mine").exists()


def test_the_sample_case_is_the_one_of_the_shared_list(shared):
    with (shared / "data" / "downloads.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["name"].startswith(SAMPLE_CASE)]
    listed = {row["name"].split()[1]: (row["url"], f"sha256:{row['sha256']}") for row in rows}
    assert {part: (one.url, one.checksum) for part, one in SAMPLE.items()} == listed


@pytest.mark.slow
def test_a_model_that_fails_on_the_synthetic_head_is_not_offered(tmp_path, capsys):
    folder = own_model(tmp_path / "seeded", any_window=True).folder
    assert main(["models", "install", "mine", "--from", str(folder), "--default"]) == 2
    assert "its Dice for WT on the synthetic head" in capsys.readouterr().err
    assert not next(choice for choice in choices() if choice.name == "mine").ready
    assert default_names() == ["builtin"]
    with pytest.raises(InputError, match="not offered"):
        load_model("mine")


@pytest.mark.slow
def test_trained_weights_in_nnunet_s_layout_pass_on_the_sample_and_swapped_channels_fail(
    server, val_case, tmp_path, monkeypatch, capsys
):
    for part, suffix in zip(
        ("t1", "t1c", "t2", "flair", "seg"), ("t1n", "t1c", "t2w", "t2f", "seg"), strict=True
    ):
        content = next(val_case.glob(f"*-{suffix}.nii.gz")).read_bytes()
        monkeypatch.setitem(SAMPLE, part, server.offer(f"{part}.nii.gz", content))
    assert main(["models", "export", "builtin-nnunet", "-o", str(tmp_path / "published")]) == 0
    server.offer("nnunet-brats2020", zip_of(tmp_path / "published"))
    assert main(["models", "install", "nnunet-brats2020"]) == 0
    assert f"Dice on {SAMPLE_CASE}: WT 0." in capsys.readouterr().out
    manifest = installed_folder("nnunet-brats2020") / "model.json"
    manifest.write_text(
        manifest.read_text().replace('"t1", "t1c", "t2", "flair"', '"t1c", "flair", "t1", "t2"')
    )
    assert main(["models", "verify", "nnunet-brats2020"]) == 2
    with pytest.raises(InputError, match="not offered"):
        load_model("nnunet-brats2020")
