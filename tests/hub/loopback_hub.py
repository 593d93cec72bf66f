"""As much of the Hub's HTTP interface as huggingface_hub needs to push and to load, on 127.0.0.1."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

USER = "cook"
WRITE_TOKEN, READ_TOKEN = "hf_loopbackMayWrite", "hf_loopbackMayRead"
ROLES = {f"Bearer {WRITE_TOKEN}": "write", f"Bearer {READ_TOKEN}": "read"}


@dataclass
class Repository:
    private: bool
    branches: dict = field(default_factory=lambda: {"main": {}})
    commits: list = field(default_factory=list)  # their messages

    @property
    def files(self):
        return self.branches["main"]

    def sha(self, branch):
        return hashlib.sha1(repr((id(self), branch, len(self.commits))).encode()).hexdigest()

    def branch_of(self, revision):
        return next((branch for branch in self.branches if revision in (branch, self.sha(branch))), None)


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories, self.large_files, self.paths = {}, {}, []
        self.refuses_commits = False
        self.failing_once = set()  # patterns of paths
        self.refusals = {}  # for a pattern of paths, the status and the error code to answer with


REPO = r"(?P<name>[^/]+/[^/]+?)"
ROUTES = {
    "whoami": "/api/whoami-v2",
    "create": "/api/repos/create",
    "accept": "/api/validate-yaml",
    "store": "/large/(?P<oid>.+)",
    "info": f"/api/models/{REPO}(?:/revision/(?P<revision>.+))?",
    "auth_check": f"/api/models/{REPO}/auth-check/write",
    "tree": f"/api/models/{REPO}/tree/(?P<revision>[^/]+)",
    "paths_info": f"/api/models/{REPO}/paths-info/(?P<revision>[^/]+)",
    "branch": f"/api/models/{REPO}/branch/(?P<branch>.+)",
    "preupload": f"/api/models/{REPO}/preupload/.+",
    "commit": f"/api/models/{REPO}/commit/(?P<branch>.+)",
    "batch": rf"/{REPO}\.git/info/lfs/objects/batch",
    "resolve": f"/{REPO}/resolve/(?P<revision>[^/]+)/(?P<file>.+)",
}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def route(self):
        path = unquote(urlsplit(self.path).path)
        self.server.paths.append(path)
        path = re.sub("^/datasets/", "/", path).replace("/api/datasets/", "/api/models/")  # they share their names
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.role = ROLES.get(self.headers.get("Authorization"))
        if failing := {each for each in self.server.failing_once if re.fullmatch(each, path)}:
            self.server.failing_once -= failing
            return self.reply({"error": "Refused"}, 403)
        for pattern, (status, code) in self.server.refusals.items():
            if re.search(pattern, path):
                return self.reply({"error": "Refused"}, status, {"X-Error-Code": code} if code else {})
        for action, pattern in ROUTES.items():
            if match := re.fullmatch(pattern, path):
                parts = match.groupdict()
                if "name" in parts:
                    self.name = parts.pop("name")
                    self.repository = self.server.repositories.get(self.name)
                    if not self.repository or (self.repository.private and not self.role):
                        status = 404 if self.role else 401
                        return self.reply({"error": "Not found"}, status, {"X-Error-Code": "RepoNotFound"})
                    if not self.repository.branch_of(parts.get("revision") or "main"):
                        return self.reply({"error": "Not found"}, 404, {"X-Error-Code": "RevisionNotFound"})
                if self.command == "POST" and self.role != "write":
                    return self.reply({"error": "Forbidden"}, 403)
                return getattr(self, action)(**parts)
        self.reply({"error": "Not found"}, 404, {"X-Error-Code": "EntryNotFound"})

    do_GET = do_HEAD = do_POST = do_PUT = route

    def reply(self, content, status=200, headers=None):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def accept(self):
        self.reply({})

    def whoami(self):
        user = {"name": USER, "orgs": [{"name": "kitchen"}], "auth": {"accessToken": {"role": self.role}}}
        self.reply(user if self.role else {"error": "Invalid token"}, 200 if self.role else 401)

    def auth_check(self):
        self.reply({}, 200 if self.name.startswith(f"{USER}/") else 403)

    def create(self):
        asked = json.loads(self.body)
        name = f"{asked['organization'] or USER}/{asked['name']}"
        status = 409 if name in self.server.repositories else 200
        self.server.repositories.setdefault(name, Repository(private=asked.get("visibility") == "private"))
        self.reply({"url": f"{self.server.url}/{name}"}, status)

    def info(self, revision):
        branch = self.repository.branch_of(revision or "main")
        siblings = [{"rfilename": name} for name in self.repository.branches[branch]]
        private = self.repository.private
        self.reply({"id": self.name, "sha": self.repository.sha(branch), "private": private, "siblings": siblings})

    def tree(self, revision, only=None):
        files = self.repository.branches[self.repository.branch_of(revision)]
        files = {name: data for name, data in files.items() if only is None or name in only}
        self.reply([{"type": "file", "path": name, "size": len(data), "oid": "0"} for name, data in files.items()])

    def paths_info(self, revision):
        self.tree(revision, parse_qs(self.body.decode())["paths"])

    def branch(self, branch):
        self.repository.branches.setdefault(branch, dict(self.repository.files))
        self.reply({})

    def preupload(self):
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if path.endswith(".safetensors") else "regular" for path in paths}
        self.reply({"files": [{"path": path, "uploadMode": modes[path], "shouldIgnore": False} for path in paths]})

    def batch(self):
        objects = json.loads(self.body)["objects"]
        for each in objects:
            each["actions"] = {"upload": {"href": f"{self.server.url}/large/{each['oid']}"}}
        self.reply({"objects": objects})

    def store(self, oid):
        self.server.large_files[oid] = self.body
        self.reply({})

    def commit(self, branch):
        if self.server.refuses_commits:
            return self.reply({"error": "Storage quota exceeded"}, 400)
        files = self.repository.branches[branch]
        for line in map(json.loads, self.body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "header":
                self.repository.commits.append(value["summary"])
            elif kind == "deletedFile":
                del files[value["path"]]
            elif kind == "lfsFile":
                files[value["path"]] = self.server.large_files[value["oid"]]
            else:
                files[value["path"]] = base64.b64decode(value["content"])
        sha = self.repository.sha(branch)
        self.reply({"commitUrl": f"{self.server.url}/{self.name}/commit/{sha}", "commitOid": sha})

    def resolve(self, revision, file):
        branch = self.repository.branch_of(revision)
        content, commit = self.repository.branches[branch].get(file), {"X-Repo-Commit": self.repository.sha(branch)}
        if content is None:
            return self.reply({"error": "Not found"}, 404, commit | {"X-Error-Code": "EntryNotFound"})
        self.reply(content, 200, commit | {"ETag": f'"{hashlib.sha1(content).hexdigest()}"'})
