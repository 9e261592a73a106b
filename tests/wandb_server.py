"""A stand-in for W&B's server, with as much of its protocol as the real client and agent use.

It keeps what it was sent in FOLDER/runs.json. It answers 503 while FOLDER/down exists, and asks
runs to stop while FOLDER/stop does. A sweep gives one job, with the last of each key's values.
"""

import gzip
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import yaml

PORT = 8080
OWNER = {"id": "1", "name": "lab"}


class Service:
    def __init__(self, folder):
        self.folder, self.lock = folder, threading.Lock()
        self.runs, self.sweep, self.jobs = {}, None, []

    def answer(self, query, given):
        """The answers hold more fields than any one query asks for."""
        if "upsertBucket" in query:
            return {"upsertBucket": self._open(given)}
        if "historyTail" in query:
            return {"model": {"id": "1", "entity": OWNER, "bucket": self._resumed(given["name"])}}
        if "RunStoppedStatus" in query:
            return {"project": {"run": {"stopped": (self.folder / "stop").exists()}}}
        if "createRunFiles" in query:
            files = [
                {"name": name, "uploadUrl": f"http://node2:{PORT}/"} for name in given["files"]
            ]
            return {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": files}}
        if "upsertSweep" in query:
            return {"upsertSweep": self._new_sweep(given.get("input", given)["config"])}
        if "createAgent" in query:
            return {"createAgent": {"agent": {"id": "1"}}}
        if "agentHeartbeat" in query:
            commands, self.jobs = json.dumps(self.jobs), []
            return {"agentHeartbeat": {"agent": {"id": "1"}, "commands": commands}}
        if "sweep(" in query:
            sweep = {"id": "1", "name": "sweep1", "config": self.sweep, "runs": {"edges": []}}
            return {"project": {"sweep": sweep}}
        viewer = OWNER | {"entity": "lab", "username": "lab", "flags": "{}", "teams": {"edges": []}}
        return {"viewer": viewer, "serverInfo": {"features": []}}

    def stream(self, name, sent):
        run, files = self.runs[name], sent.get("files") or {}
        if history := files.get("wandb-history.jsonl"):
            start, lines = history["offset"], history["content"]
            run["history"][start : start + len(lines)] = map(json.loads, lines)
        if summary := files.get("wandb-summary.json"):
            run["summary"] = json.loads(summary["content"][-1])
        if sent.get("complete"):
            run["exit_code"] = sent.get("exitcode", 0)
        return {"exitcode": None, "limits": {}, "stopped": (self.folder / "stop").exists()}

    def _open(self, given):
        name = given.get("name") or given["id"]
        new = name not in self.runs
        run = self.runs.setdefault(name, {"history": [], "summary": {}, "config": "{}"})
        run |= {key: given[key] for key in ("config", "sweep") if given.get(key)}
        project = {"id": "1", "name": "frugalzero", "entity": OWNER}
        bucket = {"id": name, "name": name, "displayName": name, "project": project}
        return {"bucket": bucket | {"historyLineCount": len(run["history"])}, "inserted": new}

    def _resumed(self, name):
        if run := self.runs.get(name):
            return {
                "id": name,
                "name": name,
                "config": run["config"],
                "summaryMetrics": json.dumps(run["summary"]),
                "historyLineCount": len(run["history"]),
                "historyTail": json.dumps([json.dumps(row) for row in run["history"][-1:]]),
                "eventsLineCount": 0,
                "logLineCount": 0,
                "eventsTail": "[]",
                "wandbConfig": '{"t": 1}',
            }
        return None

    def _new_sweep(self, text):
        self.sweep, config = text, yaml.safe_load(text)
        values = {
            name: {"value": choice["values"][-1] if "values" in choice else choice["value"]}
            for name, choice in config["parameters"].items()
        }
        self.jobs = [
            {"type": "run", "run_id": "job1", "program": config["program"], "args": values}
        ]
        project = {"id": "1", "name": "frugalzero", "entity": OWNER}
        return {"sweep": {"name": "sweep1", "project": project}, "configValidationWarnings": []}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, service = self.rfile.read(int(self.headers["Content-Length"])), self.server.service
        if (service.folder / "down").exists():
            (service.folder / "refused").touch()
            return self.send_error(503)
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        with service.lock:
            answer = {}
            if self.path == "/graphql":
                sent = json.loads(body)
                answer = {"data": service.answer(sent["query"], sent.get("variables"))}
            elif self.path.endswith("/file_stream"):
                answer = service.stream(self.path.split("/")[-2], json.loads(body))
            (service.folder / "runs.new").write_text(json.dumps(service.runs))
            (service.folder / "runs.new").replace(service.folder / "runs.json")
        text = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        return self.wfile.write(text)

    do_PUT = do_POST

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("node2", PORT), Handler)
    server.service = Service(Path(sys.argv[1]))
    print("listening", flush=True)
    server.serve_forever()
