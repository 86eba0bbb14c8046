"""The commands that work on photographs."""

from pathlib import Path
from typing import Annotated

import typer

from cliquecut.cli._class_options import BandAxis
from cliquecut.cli._output import (
    Json,
    Threads,
    TimeLimit,
    check_figure,
    check_output,
    keep_output_on_interrupt,
    new_job,
    output_option,
    report_job,
    warnings_as_notes,
    write_figure,
)
from cliquecut.vision._demo import demo_report, run_demo
from cliquecut.vision._denoise import run_denoise
from cliquecut.vision._stereo import run_stereo
from cliquecut.vision.files import WRITERS, check_writable, write
from cliquecut.vision.pairing._planes import Planes, disparity_raster, read_view


def demo(
    output: Annotated[Path, output_option("The figure to write.")] = Path("demo.png"),
    as_json: Json = False,
) -> None:
    """Match a sample stereo pair. The error printed is the share of disparities off by more than 1."""
    check_figure(output)
    job = new_job(None)
    with keep_output_on_interrupt(job):
        run_demo(job)
    figure, errors = demo_report(job)
    write_figure(output, figure)
    report_job(job, as_json, **errors, output=output)


def stereo(
    left: Annotated[Path, typer.Argument(help="The left image of a rectified pair.")],
    right: Annotated[Path, typer.Argument(help="The right image.")],
    max_disparity: Annotated[int, typer.Option(metavar="N", help="The largest disparity, in pixels.")],
    output: Annotated[
        Path, output_option("Float disparities (.npy, .pfm, .tif), or a colour picture (.png, .jpg).")
    ],
    time_limit: TimeLimit = None,
    as_json: Json = False,
    min_disparity: Annotated[
        int, typer.Option(metavar="N", help="The smallest disparity, which may be negative.")
    ] = 0,
    threads: Threads = None,
    band_axis: BandAxis = None,
) -> None:
    """Find the disparity of each pixel of a stereo pair's left image."""
    check_output(output, tuple(WRITERS), (left, right))
    job = new_job(time_limit, threads)
    left_view = read_view(left, band_axis)
    with keep_output_on_interrupt(job), warnings_as_notes():
        run_stereo(job, left_view.array, read_view(right, band_axis).array, max_disparity, min_disparity)
    assert job.output is not None
    write(output, disparity_raster(output, job.output, left_view, min_disparity, max_disparity))
    report_job(job, as_json, output=output)


def denoise(
    image: Annotated[Path, typer.Argument(help="The noisy image.")],
    sigma: Annotated[
        float, typer.Option(metavar="S", help="The noise's standard deviation, in the image's own units.")
    ],
    output: Annotated[Path, output_option("The image to write, or a .npy file.")],
    time_limit: TimeLimit = None,
    threads: Threads = None,
    as_json: Json = False,
    band_axis: BandAxis = None,
) -> None:
    """Remove Gaussian noise, under a Field of Experts prior."""
    check_output(output, tuple(WRITERS), (image,))
    job = new_job(time_limit, threads)
    noisy = Planes(image, band_axis)
    check_writable(output, noisy.raster)
    with keep_output_on_interrupt(job):
        run_denoise(job, noisy.pixels, sigma, arranged=True)
    assert job.output is not None
    write(output, noisy.with_pixels(job.output))
    report_job(job, as_json, energy=sum(result.energy for result in job.results), output=output)
