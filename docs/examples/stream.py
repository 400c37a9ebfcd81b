"""Stream a 16-bit WAV file to the WebSocket as if it were a microphone. Usage: stream.py URL FILE.wav"""

import json
import os
import sys
import wave

from websockets.sync.client import connect

url, path = sys.argv[1:]
with wave.open(path) as wav:
    query = f"rate_hz={wav.getframerate()}&channels={wav.getnchannels()}&live=false"
    token = {"Authorization": f"Bearer {os.environ['SAYAGAIN_TOKEN']}"}
    with connect(f"{url}?{query}", additional_headers=token) as socket:
        while chunk := wav.readframes(wav.getframerate() // 10):
            socket.send(chunk)
        socket.send("end")
        for message in socket:
            result = json.loads(message)
            print(result.get("error") or result["command"] or "say again")
