"""As much of IAM as the `aws` provider needs to create a role and to tag it. The sandbox has no IAM."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote
from xml.sax.saxutils import escape

from nodeclass_sandbox import ACCOUNT


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        action, name, roles = form["Action"], form["RoleName"], self.server.roles
        if action == "CreateRole":
            roles[name] = {"policy": form["AssumeRolePolicyDocument"], "tags": {}}
        for field, key in form.items():
            if field.endswith(".Key"):
                roles[name]["tags"][key] = form[field.replace(".Key", ".Value")]
        result = _role(name, roles[name]) if action in ("CreateRole", "GetRole") else ""
        body = f"<{action}Response><{action}Result>{result}</{action}Result></{action}Response>".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def _role(name, role):
    tags = "".join(f"<member><Key>{k}</Key><Value>{escape(v)}</Value></member>" for k, v in role["tags"].items())
    return (
        f"<Role><Path>/</Path><RoleName>{name}</RoleName><RoleId>AROAEXAMPLE</RoleId>"
        f"<Arn>arn:aws:iam::{ACCOUNT}:role/{name}</Arn><CreateDate>2026-01-01T00:00:00Z</CreateDate>"
        f"<AssumeRolePolicyDocument>{quote(role['policy'])}</AssumeRolePolicyDocument>"
        f"<MaxSessionDuration>3600</MaxSessionDuration><Tags>{tags}</Tags></Role>"
    )


@contextmanager
def serving_iam():
    """Gives the endpoint's URL, and the roles by name."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.roles = {}
        thread = threading.Thread(target=server.serve_forever, args=(0.05,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", server.roles
        finally:
            server.shutdown()
            thread.join()
