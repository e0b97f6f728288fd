"""Creates image files, and decodes the images of a request."""

import io

import numpy as np
from PIL import Image

from benchtask.workloads.images.parts import decode_data_url, get_image_url, iter_parts


def make_image_file(color="red", size=(64, 48), image_format="PNG", mode="RGB"):
    output = io.BytesIO()
    Image.new(mode, size, color).save(output, image_format)
    return output.getvalue()


def get_image_files(request):
    return [decode_data_url(url) for url in map(get_image_url, iter_parts(request.prompt)) if url]


def decode_pixels(image_file):
    return np.asarray(Image.open(io.BytesIO(image_file)), dtype=int)
