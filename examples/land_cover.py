"""Clean a land-cover map, from GeoTIFF to GeoTIFF. Its place, its class codes and its gap come through."""

import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import rasterio
from scipy.ndimage import gaussian_filter

# A satellite's view of water, town, forest and crops, with a corner outside its swath.
rng = np.random.default_rng(0)
truth = gaussian_filter(rng.normal(size=(4, 160, 200)), (0, 11, 11)).argmax(axis=0)
colours = np.array([(70, 107, 159), (190, 90, 80), (40, 110, 60), (215, 200, 90)])
image = np.uint8(rng.normal(colours[truth], 20).clip(1, 255))
has_data = np.indices(truth.shape).sum(axis=0) > 50

# A classifier's map of it, with a fifth of the pixels drawn at random, and 0 for no data.
codes = np.uint8([11, 21, 41, 82])
noisy = np.where(rng.random(truth.shape) < 0.2, rng.choice(codes, truth.shape), codes[truth])
place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 4_650_000)}
for name, bands in {"image.tif": image.transpose(2, 0, 1), "map.tif": noisy[None]}.items():
    with rasterio.open(name, "w", "GTiff", 200, 160, len(bands), dtype="uint8", nodata=0, **place) as file:
        file.write(bands * has_data)

command = "cliquecut segment map.tif --image image.tif -o clean.tif"
subprocess.run([sys.executable, "-m", *command.split()], check=True)

with rasterio.open("clean.tif") as file:
    clean = file.read(1, masked=True)
    assert file.crs == place["crs"] and file.transform == place["transform"]
assert (clean.mask == ~has_data).all()
assert (clean == codes[truth]).mean() > 0.98

palette = np.zeros((256, 3), np.uint8)
palette[codes] = colours
pictures = {"Image": image, "The classifier's map": palette[noisy], "Cleaned": palette[clean.data]}
figure, panels = plt.subplots(1, 3, figsize=(8, 2.5), layout="constrained")
for panel, (title, picture) in zip(panels, pictures.items(), strict=True):
    panel.imshow(np.where(has_data[..., None], picture, 255), interpolation="nearest")
    panel.set(title=title, xticks=[], yticks=[])
figure.savefig("land_cover.png")
