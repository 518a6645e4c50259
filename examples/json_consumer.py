"""Predict and learn from a growing file of JSON lines, and resume exactly after a kill.

    python examples/json_consumer.py examples/events.jsonl FOLDER [--follow]

A line is {"x": {feature: value}, "y": number}, with an optional "id". Without "y" it is predicted
and not learned. Dates are ISO text, and other text that looks like a date or a number is refused.
FOLDER/predictions.jsonl gets a record for each line that is not blank: its prediction, or an error
and its text. Run one consumer for each folder.

The checkpoint holds the model and the offsets in both files, and is replaced in one step. A
restart cuts the output back to its offset, so no line is lost or doubled.
"""

import argparse
import json
import os
import pickle
import sys
import time
import unicodedata
from pathlib import Path

import river_lanol as lanol

POLL_SECONDS = 0.2


def load(checkpoint):
    if checkpoint.exists():
        return pickle.loads(checkpoint.read_bytes())
    counts = {"read": 0, "written": 0, "line": 1, "predicted": 0, "refused": 0}
    return counts | {"model": lanol.NetForestRegressor(seed=1), "last_bytes": b""}


def save(state, output, checkpoint):
    """Make the output durable first, so that a checkpoint is never ahead of it."""
    output.flush()
    os.fsync(output.fileno())
    state["written"] = output.tell()
    draft = checkpoint.with_suffix(".tmp")
    with draft.open("wb") as file:
        pickle.dump(state, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(checkpoint)


def tidied(fields):
    """Drop stray spaces and spell accents one way, since a model compares text to the letter."""
    texts = {k: v.strip() for k, v in fields.items() if isinstance(v, str) and k != "id"}
    return fields | {k: unicodedata.normalize("NFC", v) for k, v in texts.items()}


def answer(model, line):
    """Return the record for one line. A refused line leaves the model as it was."""
    try:
        event = json.loads(line.decode("utf-8-sig"), object_hook=tidied)
        if not isinstance(event, dict) or "x" not in event or event.keys() - {"id", "x", "y"}:
            raise ValueError('A line must be an object with "x", and at most "y" and "id" besides.')
        record = {"id": event["id"]} if "id" in event else {}
        record["prediction"] = model.predict_one(event["x"])
        if event.get("y") is not None:
            model.learn_one(event["x"], event["y"])
    except (ValueError, TypeError, RecursionError) as error:
        text = line.decode(errors="backslashreplace").rstrip()
        return {"error": f"{type(error).__name__}: {error}", "text": text}
    return record


def is_whole(line):
    """Say whether the writer is done with a line. The last may lack its newline."""
    if line.endswith(b"\n"):
        return True
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False


def whole_lines(path, state):
    """Yield the lines past the offset, up to the end or to one that is half written."""
    with path.open("rb") as source:
        source.seek(state["read"] - len(state["last_bytes"]))
        if source.read(len(state["last_bytes"])) != state["last_bytes"]:
            sys.exit(f"{path} has been cut or replaced since the checkpoint. Use a new folder.")
        for line in source:
            if not is_whole(line):
                return
            yield line


def consume(path, folder, every, follow):
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint, predictions = folder / "checkpoint.pickle", folder / "predictions.jsonl"
    state = load(checkpoint)
    with predictions.open("ab") as output:
        if output.tell() < state["written"]:
            sys.exit(f"{predictions} has been cut since the checkpoint. Use a new folder.")
        output.truncate(state["written"])
        output.seek(state["written"])
        while True:
            n_lines = 0
            for n_lines, line in enumerate(whole_lines(path, state), start=1):
                if line.strip():
                    record = {"line": state["line"]} | answer(state["model"], line)
                    output.write(json.dumps(record).encode() + b"\n")
                    state["refused" if "error" in record else "predicted"] += 1
                    if "error" in record:
                        print(f"{path}, line {state['line']}: {record['error']}", file=sys.stderr)
                state["read"] += len(line)
                state["line"] += line.endswith(b"\n")
                state["last_bytes"] = (state["last_bytes"] + line)[-256:]
                if n_lines % every == 0:
                    save(state, output, checkpoint)
            if n_lines % every:
                save(state, output, checkpoint)
            if not follow:
                return state
            time.sleep(POLL_SECONDS)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("events", type=Path, help="a file of JSON lines, in UTF-8")
    parser.add_argument("folder", type=Path, help="for the checkpoint and the predictions")
    parser.add_argument("--every", type=int, default=5000, help="lines between checkpoints")
    parser.add_argument("--follow", action="store_true", help="wait for more lines at the end")
    args = parser.parse_args()
    if args.every < 1:
        parser.error("--every must be 1 or more")
    try:
        state = consume(args.events, args.folder, args.every, args.follow)
    except OSError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Stopped. The next run resumes from the last checkpoint.")
    if args.events.stat().st_size > state["read"]:
        unfinished = f"{args.events}, line {state['line']}: not a whole JSON object yet"
        print(
            f"{unfinished}, and no line feed ends it. It waits for the next run.", file=sys.stderr
        )
    print(f"{state['predicted']} lines predicted and {state['refused']} refused so far.")


if __name__ == "__main__":
    main()
