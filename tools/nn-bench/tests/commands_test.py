# SPDX-License-Identifier: Apache-2.0
"""Runs nn-bench as users do.

Arguments: nn-bench, its build with faulty_devices.cc, three delegates, and the models.
"""

import csv
import json
import os
import pty
import re
import struct
import subprocess
import sys
import tempfile
import unittest
import zlib
from pathlib import Path

BENCH, FAULTY_BENCH, DELEGATE, FAULTY_DELEGATE, OPAQUE_DELEGATE, *_models = map(
    os.path.abspath, sys.argv[1:]
)
MODELS = {Path(path).stem: path for path in _models}
CHAIN, COLOURS = MODELS["chain"], MODELS["colours"]
BRIEFLY = ["--num_runs=3", "--min_secs=0", "--warmup_min_secs=0"]
ON_REFERENCE = "--nnapi_accelerator_name=nnapi-reference"


def png(*pixel, width=5, height=3):
    """Pixels of one colour: grey, grey and alpha, RGB or RGBA."""

    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", width, height, 8, [0, 4, 2, 6][len(pixel) - 1], 0, 0, 0)
    rows = zlib.compress((b"\0" + bytes(pixel) * width) * height)
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    )


def placed(placement):
    return [(each["device"], each["operations"]) for each in placement["partitions"]]


class Commands(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def file(self, name, contents):
        (self.folder / name).write_bytes(contents)
        return name

    def run_bench(self, *arguments, program=BENCH, **variables):
        environment = {k: v for k, v in os.environ.items() if not k.startswith("LINNET_")}
        return subprocess.run(
            [program, *BRIEFLY, *arguments],
            cwd=self.folder,
            env=environment | variables,
            capture_output=True,
            encoding="utf-8",
        )

    def passes(self, *arguments, **options):
        result = self.run_bench(*arguments, **options)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def fails(self, words, *arguments, **options):
        result = self.run_bench(*arguments, **options)
        self.assertEqual((result.returncode, result.stderr.count("\n")), (1, 1), result.stderr)
        self.assertRegex(result.stderr, words)

    def results(self, *arguments, **options):
        self.passes(*arguments, "--json=out.json", **options)
        return json.loads((self.folder / "out.json").read_text())

    def trial(self, *arguments, **options):
        return self.results(*arguments, **options)["trials"][0]

    def test_built_in_model_is_checked_and_timed(self):
        text = self.passes()
        self.assertIn("Right: 65 layers", text)
        self.assertRegex(text, r"linnet-cpu +301 M +[\d.]+ ms +0 +0 +0-64")

    def test_keeps_the_habits_of_benchmark_model(self):
        flags = ["use_xnnpack", "enable_op_profiling", "report_peak_memory_footprint"]
        text = self.passes(f"--graph={CHAIN}", "--use_nnapi=false", *(f"--{f}=true" for f in flags))
        self.assertRegex(
            text,
            r"\nInference timings in us: Init: \d+, First inference: \d+, "
            r"Warmup \(avg\): [\d.]+, Inference \(avg\): [\d.]+\nMemory footprint delta",
        )
        self.assertIn("GMAC/s", text)
        trial = self.trial(CHAIN, "--num_runs=7", "--warmup_runs=4", "--num_threads=3")
        counts = trial["latency_us"]["runs"], trial["warmup_us"]["runs"], trial["threads"]
        self.assertEqual(counts, (7, 4, 3))
        trial = self.trial(CHAIN, "--num_runs=2000000000", "--max_secs=0.01")
        self.assertLess(trial["latency_us"]["runs"], 2000000000)

    def test_nnapi_gets_loops_and_state(self):
        for name in ["loop", "counter", "running_sum"]:
            saved = []
            for way in ["--use_nnapi=false", "--use_nnapi=true"]:
                path = self.folder / self.file("outputs", b"")
                self.passes(MODELS[name], way, "--verify", f"--output_filepath={path}")
                saved.append(path.read_bytes())
            self.assertEqual(saved[0], saved[1], name)

    def test_reports_what_the_library_itself_reports(self):
        modes = ["sync", "async", "burst", "fenced"]
        for flags in [[], *(["--use_nnapi=true", f"--nnapi_mode={mode}"] for mode in modes)]:
            for device in [[], [ON_REFERENCE]]:
                report = self.folder / self.file("report", b"")
                trial = self.trial(CHAIN, "--verify", *flags, *device, LINNET_REPORT=str(report))
                self.assertEqual(trial["placement"], json.loads(report.read_text()))
                self.assertTrue(trial["verification"]["passed"])

    def test_devices(self):
        self.assertRegex(self.passes("--list_devices"), r"(?s)linnet-cpu.*nnapi-reference")
        trials = self.results(CHAIN, "--compare_devices=nnapi-reference,linnet-cpu")["trials"]
        devices = [{layer["device"] for layer in trial["layers"]} for trial in trials]
        self.assertEqual(devices, [{"nnapi-reference"}, {"linnet-cpu"}])

    def test_names_the_instruction_set(self):
        text = self.passes(CHAIN, "--num_threads=2", LINNET_ISA="generic")
        self.assertRegex(text, "CPU +2 threads, generic")

    def test_refusals_are_explained(self):
        text = self.passes(CHAIN, program=FAULTY_BENCH)
        self.assertRegex(text, "test-device +TANH +3 +it has no tangents")
        layers = self.trial(CHAIN, program=FAULTY_BENCH)["layers"]
        self.assertEqual([x["device"] for x in layers], [*["test-device"] * 3, "nnapi-reference"])
        flag = "--require_full_delegation=true"
        self.fails(r"operation 3 \(TANH\): it has no tangents", CHAIN, flag, program=FAULTY_BENCH)
        self.passes(CHAIN, flag)

    def test_part_of_an_operator_on_the_reference_is_not_full_delegation(self):
        model = MODELS["fake_quant"]
        placement = self.trial(model, program=FAULTY_BENCH)["placement"]
        self.assertIn(("nnapi-reference", [0]), placed(placement))
        flag = "--require_full_delegation=true"
        self.fails("operation 0 .*it cannot round", model, flag, program=FAULTY_BENCH)

    def test_verify_finds_planted_faults(self):
        self.assertIn("Right: 3 layers", self.passes(CHAIN, "--verify", program=FAULTY_BENCH))
        self.passes(COLOURS, "--verify", program=FAULTY_BENCH, PLANTED_FAULT="one LSB")
        for fault, model, words in [
            ("layer", CHAIN, r"operation 1 \(MUL\).* is wrong on test-device: 4 of 4 values"),
            ("fusion", CHAIN, r"operation 1 \(MUL\).* test-device within its partition"),
            ("two LSBs", COLOURS, r"operation 1 \(QUANTIZE\).* by up to 2 LSBs"),
        ]:
            self.fails(words, model, "--verify", program=FAULTY_BENCH, PLANTED_FAULT=fault)

    def test_verify_follows_state_and_shapes_that_depend_on_data(self):
        for name in ["running_sum", "nonzero"]:
            self.assertTrue(self.trial(MODELS[name], "--verify")["verification"]["passed"])

    def test_our_own_delegate_is_hosted(self):
        ours = f"--external_delegate_path={DELEGATE}"
        for way in [[], ["--use_nnapi=true"], ["--nnapi_accelerator_name=linnet-delegate"]]:
            trial = self.trial(CHAIN, ours, "--verify", "--require_full_delegation=true", *way)
            self.assertEqual(placed(trial["placement"]), [("linnet-delegate", [0, 1, 2, 3])])
            self.assertEqual(trial["verification"]["layers"], 4)
        # The hosted copy of Linnet neither hosts itself nor adds to the report.
        self.passes(CHAIN, ours, LINNET_DEVICES="linnet-delegate", LINNET_REPORT="report")
        for line in (self.folder / "report").read_text().splitlines():
            self.assertEqual(placed(json.loads(line)), [("linnet-delegate", [0, 1, 2, 3])])

    def test_a_delegate_gets_what_it_claims(self):
        foreign = f"--external_delegate_path={FAULTY_DELEGATE}"
        placement = self.trial(CHAIN, foreign, "--verify")["placement"]
        self.assertEqual(placed(placement), [("linnet-delegate", [0, 1, 2]), ("linnet-cpu", [3])])
        self.fails("does not claim", CHAIN, foreign, "--require_full_delegation=true")

    def test_an_opaque_delegate_runs_and_supplies_an_operator(self):
        opaque = f"--external_delegate_path={OPAQUE_DELEGATE}"
        for way in ["--use_nnapi=false", "--use_nnapi=true"]:
            trial = self.trial(MODELS["sixfold"], opaque, "--verify", way)
            self.assertEqual(placed(trial["placement"])[0], ("linnet-delegate", [0]))
        values = "--input_layer_value_files=x:" + self.file("x", struct.pack("2f", 1, 2))
        trial = self.trial(MODELS["custom"], opaque, values, "--output_filepath=y")
        self.assertEqual(placed(trial["placement"]), [("linnet-delegate", [0, 1, 2])])
        self.assertEqual([layer["kernel"] for layer in trial["layers"]], ["Opaque"])
        self.assertEqual(struct.unpack("6f", (self.folder / "y").read_bytes()), (4, 8) * 3)

    def test_flags_without_effect_are_named(self):
        text = self.passes("--use_gpu", CHAIN, "--gpu_backend=cl", "--dry_run=true")
        self.assertEqual(
            text, "Without effect here: --gpu_backend --use_gpu\n\nchain.bin is ready to run.\n"
        )
        text = self.passes(MODELS["signatures"], "--list_signatures", "--run_frequency=1000")
        self.assertRegex(text, r"offset +values +sums")

    def test_profiles_put_the_slowest_first(self):
        text = self.passes(CHAIN, "--enable_op_profiling", ON_REFERENCE)
        shares = [float(share) for share in re.findall(r" ([\d.]+)% ", text)]
        self.assertTrue(len(shares) > 1 and shares == sorted(shares, reverse=True), text)

    def test_verify_finds_a_delegates_wrong_layer(self):
        wrong = [f"--external_delegate_path={FAULTY_DELEGATE}", "--verify"]
        wrong.append("--external_delegate_options=fault:wrong")
        self.fails(r"operation 1 \(MUL\)", CHAIN, *wrong)
        self.fails("is wrong on linnet-delegate", CHAIN, *wrong, "--use_nnapi=true")

    def test_the_model_runs_without_a_delegate_that_fails(self):
        for setting, words in [
            ("./absent.so", "absent.so: cannot open"),
            ("libm.so.6", "lacks tflite_plugin_create_delegate"),
            (f"{DELEGATE};thread:2", "'thread' is not one of"),
            (f"{FAULTY_DELEGATE};fault", "'fault' is not key:value"),
            (f"{FAULTY_DELEGATE};fault:create", "failed to create its delegate: no such board"),
            (f"{FAULTY_DELEGATE};fault:prepare", "failed to prepare: no firmware"),
            (f"{FAULTY_DELEGATE};fault:kernel", "failed to prepare a kernel: out of tiles"),
            (f"{FAULTY_DELEGATE};fault:invoke", "failed to run: the bus hangs"),
        ]:
            for way in ["--use_nnapi=false", "--use_nnapi=true"]:
                with self.subTest(setting=setting, way=way):
                    result = self.run_bench(CHAIN, "--verify", way, LINNET_DELEGATE=setting)
                    self.assertEqual(result.returncode, 0, result.stderr)
                    self.assertEqual(result.stderr.count(words), 1, result.stderr)

    def test_a_delegate_that_fails_while_running_gets_no_credit(self):
        flags = (
            f"--external_delegate_path={FAULTY_DELEGATE}",
            "--external_delegate_options=fault:invoke",
        )
        result = self.run_bench(CHAIN, *flags, "--json=out.json", "--html=out.html")
        words = "The CPU took over from linnet-delegate: .*the bus hangs"
        self.assertRegex(result.stdout, words)
        self.assertRegex((self.folder / "out.html").read_text(), words)
        (trial,) = json.loads((self.folder / "out.json").read_text())["trials"]
        self.assertEqual(len(trial["failures"]), 1)
        self.fails("the bus hangs", CHAIN, *flags, "--require_full_delegation", LINNET_LOG="off")

    def test_shapes_and_signatures(self):
        results = self.results(MODELS["overflowing"], "--input_layer_shape=2,1:1,3")
        self.assertEqual(results["outputs"][0]["shape"], [2, 3])
        flags = ["--signature_to_run_for=offset", "--input_layer=values", "--input_layer_shape=5"]
        self.fails("variable", MODELS["signatures"], *flags)
        flags = ["--signature_to_run_for=store", "--input_layer=value", "--input_layer_shape=5"]
        self.assertEqual(self.results(MODELS["signatures"], *flags)["outputs"][0]["shape"], [5])

    def test_input_values(self):
        """A scale of 0.01 saturates at 1.27, and hides the planted fault there."""
        planted = {"program": FAULTY_BENCH, "PLANTED_FAULT": "two LSBs"}
        self.passes(COLOURS, "--verify", "--input_layer_value_range=picture:0,2,3", **planted)
        flag = "--input_layer_value_files=picture::0:"
        values = self.file("values", struct.pack("12f", *[0.25] * 12))
        self.fails("is 27, not 25", COLOURS, "--verify", flag + values, **planted)
        self.fails("has 3 bytes.* needs 48", COLOURS, flag + self.file("short", b"abc"))

    def test_strings_are_a_line_each(self):
        table, flag = MODELS["table"], "--input_layer_value_files=words:"
        self.passes(table)
        self.passes(table, "--verify", flag + self.file("words", b"b\nwren\n"))
        self.fails("has 1 line, but .* needs 2", table, flag + self.file("word", b"a"))
        self.fails("strings have no range", table, "--input_layer_value_range=words,0,1")

    def classify(self, picture, labels=b"red\ngreen\nblue\n"):
        files = "--image", self.file("picture", picture), "--labels", self.file("labels", labels)
        trial = self.trial(COLOURS, *files, "--input_mean=0", "--input_std=255")
        return [(guess["label"], round(guess["score"], 2)) for guess in trial["top_five"]]

    def test_pictures_and_labels_as_users_save_them(self):
        expected = [("green", 1.0), ("blue", 0.4), ("red", 0.2)]
        self.assertEqual(self.classify(png(51, 255, 102, 255)), expected)
        for labels in [
            b"red\ngreen\nblue",
            b"red\rgreen\rblue\r",
            b"\xef\xbb\xbfred\r\ngreen\r\nblue\r\n",
            b"red \ngreen\nblue\n\n \r\n",
            b"background\nred\ngreen\nblue\n",
        ]:
            self.assertEqual(self.classify(png(51, 255, 102), labels), expected)
        for grey in [png(153), png(153, 255)]:
            self.assertEqual(self.classify(grey), [("red", 0.6), ("green", 0.6), ("blue", 0.6)])

    def test_plain_integers_get_the_pixels(self):
        picture = "--image=" + self.file("picture", png(51, 255, 102))
        guesses = self.trial(MODELS["integer_pixels"], picture)["top_five"]
        self.assertEqual([guess["score"] for guess in guesses], [255, 102, 51])

    def test_pictures_of_any_size_keep_their_colour(self):
        for width, height in [(1, 1), (2, 3), (451, 300), (1, 4000)]:
            picture = png(51, 255, 102, width=width, height=height)
            self.assertEqual(self.classify(picture), [("green", 1.0), ("blue", 0.4), ("red", 0.2)])
        picture = "--image=" + self.file("picture", png(9, width=451, height=300))
        text = self.passes(COLOURS, picture, "--input_layer_shape=1,224,224,3")
        self.assertNotIn("Top five", text)

    def test_names_stay_text(self):
        files = ["--csv=out.csv", "--html=out.html", "--trace=out.trace", "--enable_op_profiling"]
        self.assertNotIn("\x1b", self.passes(CHAIN, ON_REFERENCE, *files))
        with open(self.folder / "out.csv", newline="") as file:
            names = [row["output"] for row in csv.DictReader(file)]
        self.assertEqual(names, ["doubled", '\'=1+2,"product"', "sum;'@x\x1b[31m", "<script>"])
        page = (self.folder / "out.html").read_text()
        self.assertNotIn("<script", page)
        self.assertIn("&#60;script&#62;", page)
        events = json.loads((self.folder / "out.trace").read_text())["traceEvents"]
        self.assertEqual(
            [e["name"] for e in events if e["ph"] == "X"], ["ADD", "MUL", "ADD", "TANH"]
        )

    def test_every_output_owns_up_to_a_simulator(self):
        files = [f"--{kind}={kind}" for kind in ["json", "csv", "trace", "html"]]
        words = r"rk3588 is simulated: times are a simulator.{1,5}s, not an NPU.{1,5}s latency"
        lines = self.passes(CHAIN, *files, LINNET_SIMULATED_NPU="rk3588").splitlines()
        texts = [(self.folder / flag.split("=")[1]).read_text() for flag in files]
        for text in [*texts, lines[lines.index("Speed") + 1], lines[-1]]:
            self.assertRegex(text, words)
        self.assertNotIn("simulat", self.passes(CHAIN))

    def test_progress_bar_shows_on_a_terminal(self):
        ours, theirs = pty.openpty()
        subprocess.run([BENCH, CHAIN, *BRIEFLY], stdout=subprocess.DEVNULL, stderr=theirs)
        os.close(theirs)
        self.assertIn(b"Timing", os.read(ours, 4096))
        os.close(ours)

    def test_bad_input_gets_one_line(self):
        model = Path(CHAIN).read_bytes()
        for percent in [0, 1, 30, 60]:
            self.fails("cut.tflite", self.file("cut.tflite", model[: len(model) * percent // 100]))
        picture = "--image=" + self.file("picture", png(1))
        for words, *arguments in [
            ("absent.tflite", "absent.tflite"),
            ("path is empty", "--graph", ""),
            ("Repeat", MODELS["custom"]),
            ("--use_tpu", CHAIN, "--use_tpu=true"),
            ("--num_runs", CHAIN, "--num_runs=many"),
            ("--num_threads", CHAIN, "--num_threads=9999"),
            ("--nnapi_mode", CHAIN, "--nnapi_mode=burst"),
            ("no device 'npu'", CHAIN, "--nnapi_accelerator_name=npu"),
            ("no input 'x'", CHAIN, "--input_layer=x"),
            ("2 shapes for 1 input", CHAIN, "--input_layer_shape=1:2"),
            ("'x' is not", CHAIN, "--input_layer_shape=1,x"),
            ("--input_layer_shape: .* elements", CHAIN, "--input_layer_shape=99999999,99999999"),
            (
                "no signature 'run'.* store, offset",
                MODELS["signatures"],
                "--signature_to_run_for=run",
            ),
            ("cannot express .*WHERE", MODELS["nonzero"], "--use_nnapi=true"),
            ("cannot write", CHAIN, "--json=absent/out.json"),
            ("shape of a picture", CHAIN, picture),
            ("is no PNG", COLOURS, "--image=" + self.file("text", b"hello")),
            ("2 lines.* 3 classes", COLOURS, picture, "--labels=" + self.file("two", b"a\nb")),
            ("UTF-8", COLOURS, picture, "--labels=" + self.file("wide", "a".encode("utf-16"))),
        ]:
            with self.subTest(words):
                self.fails(words, *arguments)
        self.fails("LINNET_THREADS", CHAIN, LINNET_THREADS="two")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
