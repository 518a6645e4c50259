"""The scripts under examples/, and the links of the manual. Run them with `pytest -m examples`."""

import json
import os
import random
import re
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import pytest

import river_lanol as lanol

pytestmark = pytest.mark.examples

ROOT = Path(__file__).parent.parent
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT)}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def command(script, *arguments):
    return [sys.executable, str(ROOT / "examples" / script), *map(str, arguments)]


def run(script, *arguments, status=0):
    done = subprocess.run(
        command(script, *arguments), env=ENVIRONMENT, capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    return done


def numbers(output, start):
    """Return the numbers after `start`, on the first line that begins with it."""
    line = next(line for line in map(str.strip, output.splitlines()) if line.startswith(start))
    return [float(number) for number in re.findall(r"\d+\.?\d*", line.removeprefix(start))]


def test_the_day_ahead_forecast_beats_last_week_and_holds_its_coverage(tmp_path):
    output = run("day_ahead.py", "--days", 60, "--picture", tmp_path / "days.png").stdout
    for shop in ("station", "harbour", "village"):
        error, naive, coverage = numbers(output, f"| {shop}")
        assert error < naive
        # The village's small counts often lie on an end, so even the true interval covers 97%.
        assert coverage == (
            pytest.approx(97, abs=2) if shop == "village" else pytest.approx(90, abs=4)
        )
    low, middle, high = numbers(output, "2024-03-01 12:00:00 station")
    assert low < middle < high < 2 * low
    assert (tmp_path / "days.png").stat().st_size > 10_000


def test_rare_events_with_late_labels_are_ranked_and_scored_near_their_rate(tmp_path):
    output = run("rare_events.py", "--picture", tmp_path / "weeks.png").stdout
    mean_score, log_loss, caught = numbers(output, "| forest |")
    rate, constant_loss, _ = numbers(output, "| constant")
    assert mean_score == pytest.approx(rate, rel=0.3)
    assert log_loss < 0.85 * constant_loss
    assert caught > numbers(output, "| true probability")[2] / 2
    assert (tmp_path / "weeks.png").stat().st_size > 10_000


def test_a_mix_drops_the_stuck_forecaster_and_takes_it_back():
    output = run("mixing_forecasters.py", "--rounds", 1500).stdout
    _, stuck, after = numbers(output, "FixedShare")
    assert stuck < numbers(output, "plain mean")[1] / 2
    assert after < 1.2 * numbers(output, "vendor")[2]


def test_the_new_expert_wins_on_wild_readings():
    output = run("composing.py", "--rows", 2000).stdout
    assert numbers(output, "medians")[0] < numbers(output, "means")[0] / 2


def test_each_hierarchy_beats_its_worst_flat_net(tmp_path):
    picture = tmp_path / "regret.png"
    output = run("local_adaptivity.py", "--rounds", 4000, "--runs", 2, "--picture", picture).stdout
    experiments = output.split("Local ")[1:]
    assert len(experiments) == 3 and picture.stat().st_size > 10_000
    for experiment in experiments:
        hierarchy, *flat = map(float, re.findall(r"regret +([\d.]+) ±", experiment))
        assert hierarchy < max(flat)


def test_the_pictures_are_those_in_the_docs(tmp_path):
    run("pictures.py", tmp_path, "--rows", 600)
    drawn = {path.name for path in tmp_path.iterdir()}
    assert len(drawn) == 5 and drawn <= {path.name for path in (ROOT / "docs/img").iterdir()}


def records(folder):
    return [json.loads(line) for line in (folder / "predictions.jsonl").read_text().splitlines()]


def test_a_killed_consumer_resumes_with_no_line_lost_or_doubled(tmp_path):
    rng, model, lines, expected = random.Random(0), lanol.NetForestRegressor(seed=1), [], []
    for i in range(3000):
        x, y = {"a": rng.random(), "city": rng.choice("AB")}, rng.random() if i % 5 else None
        lines.append(json.dumps({"x": x, "y": y}) + "\n")
        expected.append({"line": i + 1, "prediction": model.predict_one(x)})
        if y is not None:
            model.learn_one(x, y)
    events, folder = tmp_path / "events.jsonl", tmp_path / "state"
    events.write_text("".join(lines))
    output = folder / "predictions.jsonl"

    for n_lines in (900, 2000):  # between checkpoints, when the output has run ahead
        arguments = command("json_consumer.py", events, folder, "--every", 700, "--follow")
        with subprocess.Popen(arguments, env=ENVIRONMENT) as doomed:
            while not output.exists() or output.read_bytes().count(b"\n") < n_lines:
                assert doomed.poll() is None
                time.sleep(0.001)
            doomed.kill()
    with output.open("a") as file:
        file.write('{"line": 20')  # as a kill in mid-write leaves it
    assert "3000 lines predicted and 0 refused" in run("json_consumer.py", events, folder).stdout
    assert records(folder) == expected


def test_bad_lines_are_reported_and_a_half_written_one_waits(tmp_path):
    events, folder = tmp_path / "events.jsonl", tmp_path / "state"
    bad = [b"not json", b"[1]", b"\xff", b'{"x": {"a": "2"}}', b'{"x": {}, "Y": 1}', b'{"x": 3}']
    bad += [b'{"x": {"a": 2}, "y": NaN}', b"[" * 100_000]
    first = b'\xef\xbb\xbf{"x": {"a": 1}, "y": 5}'
    events.write_bytes(b"\r\n".join([first, b"", *bad, b'{"id": 7, "x": {"a"']))
    done = run("json_consumer.py", events, folder)
    assert [record["line"] for record in records(folder) if "error" in record] == [*range(3, 11)]
    assert records(folder)[1]["text"] == "not json"
    assert "line 6: ValueError: Feature 'a'" in done.stderr
    assert "line 11: not a whole JSON object yet" in done.stderr

    for more in (b": 1}}", b'\n{"x": {}}\n'):
        events.write_bytes(events.read_bytes() + more)
        assert run("json_consumer.py", events, folder).stderr == ""
    assert records(folder)[9:] == [
        {"line": 11, "id": 7, "prediction": 5.0},
        {"line": 12, "prediction": 5.0},
    ]


def test_a_replaced_input_stops_the_consumer(tmp_path):
    sample, events = (ROOT / "examples/events.jsonl").read_bytes(), tmp_path / "events.jsonl"
    events.write_bytes(sample)
    assert "6 lines predicted" in run("json_consumer.py", events, tmp_path).stdout
    events.write_bytes(b" " + sample)
    assert "replaced" in run("json_consumer.py", events, tmp_path, status=1).stderr
    assert len(records(tmp_path)) == 6


def test_the_quickstart_sets_the_forests_beside_their_peers():
    output = run("quickstart.py", "--rows", 200).stdout
    assert [output.count(f"  {name} ") for name in ("NetForest", "AMF", "ARF")] == [5, 5, 5]
    assert numbers(output, "NetForest")[0] < numbers(output, "AMF")[0]


def test_the_accuracy_benchmark_runs_on_a_folder_and_keeps_its_peers(tmp_path):
    rng = random.Random(0)
    cells = [(rng.random(), rng.choice("ab")) for _ in range(300)]
    lines = [f"{size},{kind},{size * (3 if kind == 'a' else -3)}" for size, kind in cells]
    (tmp_path / "mine.csv").write_text("\n".join(["size,kind,price", *lines]))
    arguments = tmp_path, "--peers", tmp_path / "peers.json", "--plot", tmp_path / "plot.png"
    first, second = (run("benchmarks/accuracy.py", *arguments) for _ in range(2))
    assert numbers(first.stdout, "| mine")[2] < 1
    assert "running amf" in first.stderr and "running" not in second.stderr
    assert first.stdout == second.stdout and (tmp_path / "plot.png").exists()


@pytest.fixture
def sales(tmp_path):
    """A folder with one job: two shops' hourly sales, with a gap and a note in some rows."""
    rng, lines = random.Random(0), ["when,shop,sold,price,note,size"]
    for row in range(700):
        hour, shop, price = row // 2, "ab"[row % 2], rng.random()
        sold = 10 + (6 if shop == "a" else -6) * price + rng.gauss(0, 0.3)
        when = f"2024-01-{1 + hour // 24:02} {hour % 24:02}:00"
        note, size = rng.choice(["", "wet day"]), "SML"[(sold > 8) + (sold > 12)]
        lines.append(f"{when},{shop},{sold},{price if row % 50 else 'NA'},{note},{size}")
    (tmp_path / "sales.csv").write_text("\n".join(lines))
    entry = {"target": "sold", "delay": 10, "series": ["shop"], "lags": [24]}
    (tmp_path / "jobs.json").write_text(json.dumps({"sales": entry}))
    return tmp_path


PEERS = {"LightGBM": "lightgbm", "LightGBM, stopped early": "lightgbm", "AMF": "river"}
PEERS["Vowpal Wabbit"] = "vowpalwabbit"


@pytest.mark.parametrize(
    ("arguments", "worst"),
    [
        ("--target sold --delay 10 --series shop --lags 1 24 --words note", 2.5),
        ("--target sold --frozen-by sold", 3.4),
        ("--target size --delay 0", 1.0),
        ("--target shop --frozen-by when", 0.6),
    ],
)
def test_each_model_of_the_jobs_benchmark_beats_a_constant_on_a_file(sales, arguments, worst):
    done = run("benchmarks/jobs.py", sales / "sales.csv", *arguments.split())
    for title, module in ({"forest": "river_lanol"} | PEERS).items():
        if find_spec(module):
            assert 0 < numbers(done.stdout, f"| {title} |")[0] < worst
        else:
            assert f"Skipping {title}:" in done.stderr


def test_no_model_of_the_jobs_benchmark_sees_a_label_before_it_comes(tmp_path):
    rng = random.Random(0)
    levels = [rng.gauss(0, 1) for _ in range(150)]
    lines = [f"block {row // 6},{levels[row // 6]}" for row in range(900)]
    (tmp_path / "blocks.csv").write_text("\n".join(["block,level", *lines]))
    options = tmp_path / "blocks.csv", "--target", "level", "--lags", 1, 5, "--delay"
    prompt, late = (run("benchmarks/jobs.py", *options, delay).stdout for delay in (0, 5))
    for title in ("forest", *(title for title, module in PEERS.items() if find_spec(module))):
        assert numbers(prompt, f"| {title} |")[0] < 0.85 < numbers(late, f"| {title} |")[0]


def test_the_jobs_benchmark_takes_numeric_ids_and_a_word_that_names_a_column(tmp_path):
    lines = [f"{row % 7},an id,{row % 7 % 2 * 10.5}" for row in range(400)]
    (tmp_path / "ids.csv").write_text("\n".join(["id,note,level", *lines]))
    options = "--target level --delay 5 --categorical id --words note --peers amf".split()
    done = run("benchmarks/jobs.py", tmp_path / "ids.csv", *options)
    assert numbers(done.stdout, "| forest |")[0] < 1


def test_a_peer_that_is_not_installed_is_skipped(sales, monkeypatch):
    (sales / "lightgbm.py").write_text("raise ImportError('no lightgbm')")
    monkeypatch.setitem(ENVIRONMENT, "PYTHONPATH", f"{sales}{os.pathsep}{ROOT}")
    done = run("benchmarks/jobs.py", sales, "--peers", "lightgbm", "amf")
    assert "Skipping LightGBM" in done.stderr
    assert "| AMF |" in done.stdout and "LightGBM" not in done.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--target sold", 2, "either --delay or --frozen-by"),
        ("--target sold --delay -1", 2, "--delay must be 0 or more"),
        ("--target sold --frozen-by city", 2, "no column 'city'"),
        ("--target Sold --delay 1", 1, "no column 'Sold'. It has: when, shop"),
        ("--target price --delay 1", 1, "data row 1: 'price' has no value"),
        ("--target shop --delay 1 --task regression", 1, "regression needs numbers"),
        ("--target sold --delay 500", 1, "scoring starts after 700"),
    ],
)
def test_the_jobs_benchmark_says_what_is_wrong(sales, arguments, status, message):
    done = run("benchmarks/jobs.py", sales / "sales.csv", *arguments.split(), status=status)
    assert message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "needs", "expected"),
    [
        ("ablation.py", [], "| without | late jobs |"),
        ("quantiles.py", ["lightgbm"], "| sales |"),
        ("speed.py jobs --refit sales --", ["lightgbm", "vowpalwabbit"], "| sales | 700 |"),
    ],
)
def test_other_benchmarks_run_on_a_folder_of_jobs(sales, arguments, needs, expected):
    for module in needs:
        pytest.importorskip(module)
    assert expected in run(*f"benchmarks/{arguments}".split(), sales).stdout


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("benchmarks/speed.py streams --only Phishing", "| Phishing |"),
        ("benchmarks/speed.py interfaces --rows 300 --features 2", "| 300 | 2 |"),
        ("benchmarks/ablation.py --only ChickWeights Phishing", "| `MLP` |"),
        ("benchmarks/uncertainty.py --only ChickWeights Phishing", "| Phishing |"),
        ("benchmarks/accuracy.py --only Phishing --single-net", "| Phishing |"),
        ("benchmarks/combiner_speed.py", "Stacker"),
        ("benchmarks/soak.py saving --max-size 1", "save"),
        ("benchmarks/segments.py --rows 40000 --longest 500", "forest_regressor"),
        ("corrupted_experts.py --runs 2", "FTRL"),
    ],
)
def test_the_other_benchmarks_print_their_tables(arguments, expected):
    assert expected in run(*arguments.split()).stdout


def test_the_new_member_lowers_the_error():
    without, with_it = re.findall(r"MAE: ([\d.]+)", run("new_member.py").stdout)
    assert float(with_it) < float(without) / 3


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_in_the_manual_leads_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    readme, *pages = PAGES
    assert [page.name for page in pages if f"(docs/{page.name})" not in prose(readme)] == []


def test_the_reference_lists_every_public_name_and_example():
    names = {*lanol.__all__, "plot", "time_series"}
    for name in list(names):
        names.update(getattr(getattr(lanol, name), "__all__", ()))
    names.update(script.name for script in (ROOT / "examples").glob("*.py"))
    listed = re.findall(r"`([\w.]+)", prose(ROOT / "docs/reference.md"))
    assert names - set(listed) == set()
