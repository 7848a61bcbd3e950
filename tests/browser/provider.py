"""A small OpenID Connect provider. It signs in whoever `person` describes, with no password."""

import json
import secrets
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey

CLIENT = "uqcore"


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = RSAKey.generate_key(2048)
        self.person, self.codes = {}, {}
        self.down = set()
        """The paths on which it hangs up."""

    def sign_in_file(self, dashboard, **allowed):
        auth = {
            "redirect_uri": f"{dashboard}/oauth2callback",
            "cookie_secret": "a test's secret, of more than 32 characters",
            "client_id": CLIENT,
            "client_secret": "secret",
            "server_metadata_url": f"{self.url}/metadata",
        }
        return "".join(
            f"[{name}]\n" + "".join(f"{key} = {json.dumps(own)}\n" for key, own in table.items())
            for name, table in (("auth", auth), ("allowed", allowed))
        )


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, target = self.server, urlsplit(self.path)
        if target.path in provider.down:
            return
        if target.path == "/keys":
            self._answer({"keys": [provider.key.as_dict(private=False, kid="only")]})
        elif target.path == "/authorize":
            query, code = dict(parse_qsl(target.query)), secrets.token_hex()
            provider.codes[code] = provider.person | {"nonce": query["nonce"]}
            back = urlencode({"code": code, "state": query["state"]})
            self._answer({}, 302, Location=f"{query['redirect_uri']}?{back}")
        else:
            routes = {"authorization_endpoint": "authorize", "token_endpoint": "token"}
            routes["jwks_uri"] = "keys"
            urls = {name: f"{provider.url}/{path}" for name, path in routes.items()}
            self._answer({"issuer": provider.url, **urls})

    def do_POST(self):
        provider, now = self.server, int(time.time())
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.path in provider.down:
            return
        claims = {"iss": provider.url, "aud": CLIENT, "iat": now, "exp": now + 600}
        claims |= provider.codes.pop(form["code"])
        token = jwt.encode({"alg": "RS256", "kid": "only"}, claims, provider.key)
        self._answer({"access_token": "unused", "token_type": "Bearer", "id_token": token})

    def _answer(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def providing():
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        yield provider
        provider.shutdown()
