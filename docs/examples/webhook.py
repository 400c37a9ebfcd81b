"""Receive commands as a webhook. Usage: webhook.py PORT"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

seen = set()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        if "Origin" in self.headers:  # Only browsers send it: no web page may give commands.
            return self.send_error(403)
        result = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if result["entry"] not in seen:  # A command may be delivered twice.
            seen.add(result["entry"])
            print(f"{result['vocab']}: {result['command']}", flush=True)
        self.send_response(204)
        self.end_headers()


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Receiver)
print("ready", flush=True)
server.serve_forever()
