"""The commands that work on photographs."""

from pathlib import Path
from typing import Annotated

import typer

from cliquecut._files import replacing
from cliquecut.cli._output import (
    FIGURES,
    Json,
    Threads,
    TimeLimit,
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
from cliquecut.vision._images import PICTURES, TIFF, check_format_holds, read_image, write_image
from cliquecut.vision._plots import disparity_picture
from cliquecut.vision._stereo import run_stereo


def demo(
    output: Annotated[Path, output_option("The figure to write.")] = Path("demo.png"),
    as_json: Json = False,
) -> None:
    """Match a stereo pair and draw the result. The error is the share of pixels off by more than 1."""
    check_output(output, FIGURES)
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
    min_disparity: Annotated[int, typer.Option(metavar="N", help="The smallest, which may be negative.")] = 0,
    threads: Threads = None,
) -> None:
    """Find the disparity of each pixel of the left image, under a curvature prior."""
    check_output(output, (".npy", ".pfm", *PICTURES), (left, right))
    job = new_job(time_limit, threads)
    with keep_output_on_interrupt(job), warnings_as_notes():
        run_stereo(job, read_image(left), read_image(right), max_disparity, min_disparity)
    assert job.output is not None
    pixels = job.output
    if output.suffix.lower() not in (".npy", ".pfm", *TIFF):
        pixels = disparity_picture(pixels, min_disparity, max_disparity)
    with replacing(output) as draft:
        write_image(draft, pixels)
    report_job(job, as_json, output=output)


def denoise(
    image: Annotated[Path, typer.Argument(help="The noisy image.")],
    sigma: Annotated[
        float, typer.Option(metavar="S", help="The noise's standard deviation, in grey levels.")
    ],
    output: Annotated[Path, output_option("The image to write, or a .npy file.")],
    time_limit: TimeLimit = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Remove Gaussian noise, under a Field of Experts prior."""
    check_output(output, (".npy", *PICTURES), (image,))
    job = new_job(time_limit, threads)
    noisy = read_image(image)
    check_format_holds(output, noisy)
    with keep_output_on_interrupt(job):
        run_denoise(job, noisy, sigma)
    assert job.output is not None
    with replacing(output) as draft:
        write_image(draft, job.output)
    report_job(job, as_json, energy=sum(result.energy for result in job.results), output=output)
