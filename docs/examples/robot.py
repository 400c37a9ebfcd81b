"""Drive a simulated robot by voice, over MQTT.

Usage: robot.py [BROKER_PORT]. It obeys the vocabulary "robot": forward, back, left and right.
"""

import json
import sys
import time

from paho.mqtt.client import CallbackAPIVersion, Client

ARROWS = {1j: "^", 1: ">", -1j: "v", -1: "<"}
position, heading = 0j, 1j
seen = set()


def on_connect(client, *_):
    client.subscribe("sayagain/robot/+", qos=1)


def on_message(_client, _data, message):
    global position, heading
    result = json.loads(message.payload)
    if time.time() > result["expires_at"] or result["entry"] in seen:  # It is late, or a repeat.
        return
    seen.add(result["entry"])
    command = result["command"]
    heading *= {"left": 1j, "right": -1j}.get(command, 1)
    position += heading * {"forward": 1, "back": -1}.get(command, 0)
    print(f"{command}: {ARROWS[heading]} at ({int(position.real)}, {int(position.imag)})", flush=True)


client = Client(CallbackAPIVersion.VERSION2)
client.on_connect, client.on_message = on_connect, on_message
client.on_subscribe = lambda *_: print("ready: ^ at (0, 0)", flush=True)
client.connect("127.0.0.1", int(sys.argv[1]) if len(sys.argv) > 1 else 1883)
client.loop_forever()
