import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage import data

import cliquecut as cc
from benchmarks.stereo import pairs
from cliquecut import vision
from cliquecut.cli import main
from cliquecut.vision._demo import motorcycle, percent_wrong
from cliquecut.vision._denoise import run_denoise
from cliquecut.vision._job import Job
from cliquecut.vision.files import Raster, read, write


def psnr(image, clean):
    return 10 * np.log10(255**2 / ((image - clean.astype(float)) ** 2).mean())


def noisy_copy(clean):
    return np.round(clean + np.random.default_rng(0).normal(0, 20, clean.shape)).clip(0, 255).astype(np.uint8)


def test_denoising_the_camera_image():
    clean = data.camera().reshape(256, 2, 256, 2).mean(axis=(1, 3))[24:184, 8:248].round()
    assert psnr(vision.denoise(noisy_copy(clean), 20), clean) >= 29.3


# The floors are what gradient moves under a fixed weight reached.
@pytest.mark.parametrize(("sigma", "floor"), [(5, 35.9), (20, 28.33), (50, 24.42)])
def test_denoising_at_each_noise_level(sigma, floor):
    clean = data.coins()[30:158, 30:158]
    noisy = (clean + np.random.default_rng(1).normal(0, sigma, clean.shape)).round().clip(0, 255)
    assert psnr(vision.denoise(noisy.astype(np.uint8), sigma), clean) >= floor


def test_a_generous_time_limit_does_not_prolong_denoising():
    noisy = noisy_copy(data.camera()[100:140, 200:240])
    job = Job(time_limit=1000, threads=2)
    limited = run_denoise(job, noisy, 20)
    assert job.results[-1].status == "converged"
    assert psnr(limited, vision.denoise(noisy, 20, threads=1) + 0.01) > 45


def test_tiles_leave_no_seams(monkeypatch):
    clean = data.camera()[100:170, 200:290]
    whole = psnr(vision.denoise(noisy_copy(clean), 20), clean)
    monkeypatch.setattr("cliquecut.vision._denoise._TILE", 32)
    assert psnr(vision.denoise(noisy_copy(clean), 20), clean) == pytest.approx(whole, abs=0.1)


@pytest.fixture
def pair(tmp_path, monkeypatch):
    """A textured plane at disparity 3."""
    monkeypatch.chdir(tmp_path)
    scene = data.astronaut()[200:248, 200:283]
    Image.fromarray(scene[:, :-3]).save("left.png")
    Image.fromarray(scene[:, 3:]).save("right.png")
    return ["stereo", "left.png", "right.png", "--max-disparity", "8"]


def test_stereo_command(pair, capsys):
    assert main([*pair, "-o", "d.npy", "--json"]) == 0
    out, err = capsys.readouterr()
    assert (json.loads(out)["status"], err) == ("converged", "")
    disparity = np.load("d.npy")
    assert disparity.dtype == np.float32
    assert (np.abs(disparity - 3) < 0.5).mean() > 0.9
    assert (vision.stereo(Image.open("left.png"), Image.open("right.png"), 8) == disparity).all()
    assert main([*pair, "-o", "d.pfm"]) == 0
    magic, size, scale, floats = Path("d.pfm").read_bytes().split(b"\n", 3)
    assert (magic, size, float(scale)) == (b"Pf", b"80 48", -1)
    assert (np.frombuffer(floats, "<f4").reshape(48, 80)[::-1] == disparity).all()
    assert main([*pair, "-o", "d.png"]) == 0
    assert Image.open("d.png").size == (80, 48)


@pytest.mark.parametrize(
    ("name", "dtype", "channels", "scale"),
    [
        ("a.png", "u1", 4, 1),
        ("é b.PNG", "u2", 3, 257),
        ("a.tif", "f4", 0, 1 / 255),
        ("a.tiff", "u2", 3, 16),
        ("a.npy", "f8", 0, 1),
    ],
)
def test_denoising_keeps_colour_and_depth(tmp_path, name, dtype, channels, scale):
    clean = np.dstack([data.astronaut()[100:132, 200:240], np.arange(32 * 40).reshape(32, 40) % 256])
    clean = clean[..., :channels] if channels else clean[..., 0]
    noisy = (noisy_copy(clean) * float(scale)).astype(dtype)
    source, target = tmp_path / name, tmp_path / f"out {name}"
    raster = Raster(noisy, "YXC"[: noisy.ndim])
    write(source, Raster(noisy[..., :3], "YXC", alpha=noisy[..., 3]) if channels == 4 else raster)
    assert main(["denoise", str(source), "--sigma", str(20 * scale), "-o", str(target)]) == 0
    result = read(target).with_alpha_band()
    assert (result.shape, result.dtype) == (noisy.shape, noisy.dtype)
    assert psnr(result / scale, clean) > psnr(noisy / scale, clean) + 2
    assert channels != 4 or (result[..., 3] == noisy[..., 3]).all()


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["-o", "missing/d.npy"], "cannot write"),
        (["-o", "d.xyz"], "ends in"),
        (["-o", "left.png"], "already uses"),
        (["-o", "d.npy", "--max-disparity", "0"], "max_disparity"),
        (["-o", "d.npy", "--max-disparity", "many"], "--max-disparity"),
        (["-o", "d.npy", "--max-disparity", "500"], "width"),
        (["-o", "d.npy", "--nonsense"], "nonsense"),
        ([], "output"),
    ],
)
def test_bad_arguments_give_one_line_and_no_file(pair, tmp_path, capsys, extra, message):
    assert main([*pair, *extra]) != 0
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["left.png", "right.png"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.write_bytes(path.read_bytes()[:200]), "cannot be read"),
        (lambda path: path.write_text(""), "cannot be read"),
        (lambda path: Image.new("L", (9, 9)).save(path), "9×9"),
    ],
)
def test_bad_images(pair, tmp_path, capsys, spoil, message):
    spoil(tmp_path / "right.png")
    assert main([*pair, "-o", "d.npy"]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "d.npy").exists()


def test_ctrl_c_writes_the_best_result(pair, monkeypatch, capsys):
    def interrupt(_):
        raise KeyboardInterrupt

    solve = cc.solve
    monkeypatch.setattr(cc, "solve", lambda *a, **k: solve(*a, **k | {"callback": interrupt}))
    assert main([*pair, "-o", "d.npy"]) == 130
    assert "stopped" in capsys.readouterr().out
    assert np.load("d.npy").shape == (48, 80)


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_demo(tmp_path, capsys):
    assert main(["demo", "-o", str(tmp_path / "demo.png"), "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["error_percent"] < min(8, summary["best_match_error_percent"] / 2)
    assert Image.open(tmp_path / "demo.png").width > 1000


def test_a_swapped_pair_is_refused():
    left, right, _ = motorcycle()
    with pytest.raises(ValueError, match="swapped"):
        vision.stereo(right, left, 32)


@pytest.mark.parametrize("shape", [(1, 9), (2, 3), (7, 9, 4)])
def test_tiny_and_blank_pairs(shape):
    assert vision.stereo(np.zeros(shape), np.zeros(shape), 2).shape == shape[:2]


@pytest.mark.filterwarnings("error::UserWarning")
def test_stereo_beats_the_semi_global_matcher(problems):
    for (_, *pair, truth), theirs in zip(pairs(problems), (5.5, 2.7, 17.5), strict=False):
        assert percent_wrong(vision.stereo(*pair), truth) < theirs


def test_images_as_people_save_them(tmp_path):
    picture = Image.fromarray(data.astronaut()[:40, :60]).quantize(16)
    pixels = np.asarray(picture.convert("RGB"))
    for name in ("palette.png", "palette.gif", "palette.tif"):
        picture.save(tmp_path / name)
        assert (read(tmp_path / name).array[..., :3] == pixels).all()
    picture.convert("RGB").save(tmp_path / "lzw.TIF", compression="tiff_lzw")
    assert (read(tmp_path / "lzw.TIF").array == pixels).all()
    exif = Image.Exif()
    exif[274] = 6  # to be turned a quarter clockwise
    picture.convert("RGB").rotate(90, expand=True).save(tmp_path / "turned é.jpg", exif=exif, quality=98)
    assert psnr(read(tmp_path / "turned é.jpg").array, pixels) > 30


def wall_and_board(far, near, shape=(60, 120)):
    """Two textured planes at those disparities: left, right and the truth."""
    wall, board = gaussian_filter(
        np.random.default_rng(0).normal(size=(2, shape[0], shape[1] + 80)), (0, 1, 1)
    )
    y, x = np.indices(shape)
    on_board = [(abs(y - 30) < 16) & (abs(x + shift - 60) < 24) for shift in (0, near)]
    left = np.where(on_board[0], board[y, x + 40], wall[y, x + 40])
    right = np.where(on_board[1], board[y, x + near + 40], wall[y, x + far + 40])
    return 600 + 500 * left, 600 + 500 * right, np.where(on_board[0], near, far)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("far", "near", "lowest", "highest"), [(-5, 6, -12, 12), (-9, -3, -12, -1), (7, 11, 5, 14)]
)
def test_any_range_of_disparities(far, near, lowest, highest):
    left, right, truth = wall_and_board(far, near)
    assert (abs(vision.stereo(left, right, highest, min_disparity=lowest) - truth) <= 1).mean() > 0.93


@pytest.mark.parametrize(("near", "message"), [(-4, "at -4 to -4.*negative"), (20, "at 20 to 20")])
def test_a_range_that_is_too_narrow_is_noticed(near, message):
    with pytest.warns(UserWarning, match=message):
        vision.stereo(*wall_and_board(6, near)[:2], 12)


def test_missing_and_hot_pixels_spoil_no_others():
    left, right, truth = wall_and_board(3, 8)
    left[-3:, :9], right[5, 50:54], left[9, 9], right[20, 70] = np.nan, np.nan, 65535, -9999
    disparity = vision.stereo(left, right, 12)
    assert np.array_equal(np.isnan(disparity), np.isnan(left))
    assert (abs(disparity - truth) <= 1).mean() > 0.93


def test_a_hot_pixel_does_not_spoil_denoising():
    truth = np.pad(np.full((24, 24), 400), 12) + 500
    noisy = np.uint16(truth + np.random.default_rng(0).normal(0, 40, truth.shape))
    before = vision.denoise(noisy, 40)
    noisy[0, 0] = 65535
    after = vision.denoise(noisy[None], 40)[0]
    assert np.std((after - truth)[4:]) < 1.05 * np.std((before - truth)[4:]) < 20
