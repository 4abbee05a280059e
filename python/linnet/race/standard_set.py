# SPDX-License-Identifier: Apache-2.0
"""Ten published vision and audio models, all under Apache-2.0, and their download."""

import hashlib
import os
import tempfile
import urllib.request
from dataclasses import dataclass
from pathlib import Path

TIMEOUT_SECONDS = 20
# No model is near this size, so a server that never stops cannot fill the memory.
MOST_BYTES = 64 << 20


@dataclass(frozen=True)
class PublishedModel:
    name: str
    repository: str
    commit: str
    path: str
    sha256: str

    @property
    def url(self) -> str:
        return f"https://raw.githubusercontent.com/{self.repository}/{self.commit}/{self.path}"


STANDARD_SET = (
    PublishedModel(
        "mobilenet_v2_224_u8",
        "google-coral/test_data",
        "104342d2d3480b3e66203073dac24f4e2dbb4c41",
        "mobilenet_v2_1.0_224_quant.tflite",
        "7aad0c74c5e3c06e5eb3c827e13304fdd68a83da6087d92ee169c24ff9fd4776",
    ),
    PublishedModel(
        "mobilenet_v2_224_i8",
        "google-coral/test_data",
        "104342d2d3480b3e66203073dac24f4e2dbb4c41",
        "tf2_mobilenet_v2_1.0_224_ptq.tflite",
        "5d3137241276e79c86d14a74fe43581398ae0e815191d3dba45495b810840e8c",
    ),
    PublishedModel(
        "mobilenet_v1_025_224_f32",
        "tensorflow/tflite-support",
        "dd3362ea685bb7ab1f7268c81ec567d3b720ae57",
        "tensorflow_lite_support/cc/test/testdata/task/vision/"
        "mobilenet_v1_0.25_224_1_default_1.tflite",
        "446ec673881cd46371a8726075b714194ada39d144762260cb76d15318597df7",
    ),
    PublishedModel(
        "ssd_mobilenet_v1_coco_u8",
        "tensorflow/tflite-support",
        "dd3362ea685bb7ab1f7268c81ec567d3b720ae57",
        "tensorflow_lite_support/cc/test/testdata/task/vision/"
        "coco_ssd_mobilenet_v1_1.0_quant_2018_06_29.tflite",
        "61d598093ed03ed41aa47c3a39a28ac01e960d6a810a5419b9a5016a1e9c469b",
    ),
    PublishedModel(
        "selfie_segmentation_f16",
        "google/mediapipe",
        "8b57bf879b419173b26277d220b643dac0402334",
        "mediapipe/modules/selfie_segmentation/selfie_segmentation.tflite",
        "8d13b7fae74af625c641226813616a2117bd6bca19eb3b75574621fc08557f27",
    ),
    PublishedModel(
        "face_detection_short_f16",
        "google/mediapipe",
        "139237092fedef164a17840aceb4e628244f8173",
        "mediapipe/modules/face_detection/face_detection_short_range.tflite",
        "3bc182eb9f33925d9e58b5c8d59308a760f4adea8f282370e428c51212c26633",
    ),
    PublishedModel(
        "hand_landmark_lite_f16",
        "google/mediapipe",
        "1faeaae7e504657f44544989f9547fc69652e487",
        "mediapipe/modules/hand_landmark/hand_landmark_lite.tflite",
        "d7fde8ac11f8ce03f8663775bfc323f4fc9f2a38062b4f4efa142874ef5b2a48",
    ),
    PublishedModel(
        "movenet_lightning_i8",
        "google-coral/test_data",
        "104342d2d3480b3e66203073dac24f4e2dbb4c41",
        "movenet_single_pose_lightning_ptq.tflite",
        "cd7cc22fa946e5d146a7b98d496853e1923e22828d3972d579973f27f91bb105",
    ),
    PublishedModel(
        "keyword_transformer_f32",
        "ARM-software/keyword-transformer",
        "237e4097afd4f6851e0b82f0a8d65c2dfe8eae30",
        "models_data_v2_12_labels/kwt1/tflite_non_stream/non_stream.tflite",
        "b7dc15b422494adbdd1b721c4a0f073af36a4d93331e96299512eb1561278327",
    ),
    PublishedModel(
        "tiny_resnet8_i8",
        "mlcommons/tiny",
        "1afd2c9820f795965a6134facd0b4dfae41ef23f",
        "benchmark/training/image_classification/trained_models/pretrainedResnet_quant.tflite",
        "3c002613d1b2475eb51dd78dfb85a546c8ae658dee71cf6ade43b022fe205415",
    ),
)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "linnet/models"


def download(url: str, sha256: str, target: Path) -> None:
    """Makes `target` the file with that checksum, unless it is already."""
    if target.exists() and hashlib.sha256(target.read_bytes()).hexdigest() == sha256:
        return
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
        contents = response.read(MOST_BYTES)
    if hashlib.sha256(contents).hexdigest() != sha256:
        raise ValueError(f"{url} does not have the expected checksum")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=target.parent, delete=False) as whole:
        whole.write(contents)
    Path(whole.name).replace(target)
