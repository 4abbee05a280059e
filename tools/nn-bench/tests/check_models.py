# SPDX-License-Identifier: Apache-2.0
"""Tests nn-bench on published models. Arguments: nn-bench, and the folder of models."""

import resource
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BENCH, FOLDER = map(Path, sys.argv[1:])
MODELS = sorted(FOLDER.glob("*.tflite"))


def limit_memory():
    resource.setrlimit(resource.RLIMIT_AS, (4_000_000 * 1024,) * 2)


def run_bench(*arguments, timeout=120):
    return subprocess.run(
        [BENCH, "--num_runs=1", "--min_secs=0", "--warmup_min_secs=0", *arguments],
        capture_output=True,
        encoding="utf-8",
        preexec_fn=limit_memory,
        timeout=timeout,
    )


class PublishedModels(unittest.TestCase):
    def passes(self, *arguments):
        result = run_bench(*arguments)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def test_each_runs_and_is_right(self):
        self.assertTrue(MODELS)
        for model in MODELS:
            with self.subTest(model.stem):
                self.assertIn("Right: ", self.passes(model, "--verify", "--enable_op_profiling"))

    def test_nnapi_gives_the_same_outputs_or_names_what_it_lacks(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        rebuilt = []
        for model in MODELS:
            with self.subTest(model.stem):
                flags = "--use_nnapi", "--verify", f"--output_filepath={folder / 'nnapi'}"
                result = run_bench(model, *flags)
                if result.returncode != 0:
                    self.assertRegex(result.stderr, r"cannot express operation \d+ .*NNAPI has no")
                    continue
                rebuilt.append(model)
                self.passes(model, f"--output_filepath={folder / 'tflite'}")
                nnapi, tflite = ((folder / way).read_bytes() for way in ["nnapi", "tflite"])
                if len(tflite) == 2 * len(nnapi):  # NNAPI's indices are int32.
                    tflite = memoryview(tflite).cast("i")[::2].tobytes()
                self.assertEqual(nnapi, tflite)
        self.assertGreaterEqual(len(rebuilt), 21)

    def test_cut_files_are_refused(self):
        cut = Path(self.enterContext(tempfile.TemporaryDirectory())) / "cut.tflite"
        for model in MODELS:
            contents = model.read_bytes()
            for percent in [0, 1, 30, 60]:
                with self.subTest(model.stem, percent=percent):
                    cut.write_bytes(contents[: len(contents) * percent // 100])
                    result = run_bench(cut, timeout=5)
                    self.assertEqual(result.returncode, 1)
                    self.assertRegex(result.stderr, r"\Ann-bench: .*cut\.tflite.*\n\Z")

    def test_the_cat_is_a_cat(self):
        files = "--image", FOLDER / "chelsea.png", "--labels", FOLDER / "imagenet_labels.txt"
        for name in ["mobilenet_v2_224_u8", "mobilenet_v2_224_i8", "mobilenet_v1_025_224_f32"]:
            for nnapi in ["--use_nnapi=false", "--use_nnapi=true"]:
                with self.subTest(name, flag=nnapi):
                    text = self.passes(FOLDER / f"{name}.tflite", nnapi, *files)
                    self.assertRegex(text, r"Score +Class\n.*( cat|tabby)")

    def test_labels_and_boxes_come_from_the_metadata(self):
        text = self.passes(FOLDER / "mobilenet_v2_224_i8.tflite", "--image", FOLDER / "chelsea.png")
        self.assertRegex(text, r"Score +Class\n.*( cat|tabby)")
        detector = FOLDER / "ssd_mobilenet_v1_coco_u8.tflite"
        text = self.passes(detector, "--image", FOLDER / "astronaut.png")
        self.assertRegex(text, r"Bottom +Class\n.* person")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
