"""Home Assistant with one lamp, set up as docs/home-assistant.md says. It runs in a Python of its own.

    house.py FOLDER mqtt PORT COMMAND      print "ready" once COMMAND's trigger turns the lamp on
    house.py FOLDER wyoming PORT PCM_FILE  play the file, in real time, to an Assist pipeline

Either way it ends by printing the lamp's state.
"""

import asyncio
import sys
from pathlib import Path
from unittest.mock import AsyncMock, patch

from homeassistant import auth, bootstrap, config_entries, core, loader
from homeassistant.setup import async_setup_component

LAMP = "input_boolean.lamp"


async def until(condition):
    async with asyncio.timeout(60):
        while not (value := await condition()):
            await asyncio.sleep(0.1)
    return value


async def add_integration(hass, domain, answers):
    flow = await hass.config_entries.flow.async_init(domain, context={"source": "user"})
    flow = await hass.config_entries.flow.async_configure(flow["flow_id"], answers)
    assert flow["type"] == "create_entry", flow
    await hass.async_block_till_done()
    return flow["result"]


async def through_mqtt(hass, port, command):
    from homeassistant.components import device_automation
    from homeassistant.helpers import device_registry

    others = {"set_client_cert": False, "set_ca_cert": "off", "transport": "tcp"}
    entry = await add_integration(
        hass, "mqtt", {"broker": "127.0.0.1", "port": port, "other_settings": others}
    )

    async def offered():
        devices = device_registry.async_entries_for_config_entry(
            device_registry.async_get(hass), entry.entry_id
        )
        ids = [device.id for device in devices if device.name == "sayagain home"]
        kind = device_automation.DeviceAutomationType.TRIGGER
        found = await device_automation.async_get_device_automations(hass, kind, ids)
        return [trigger for own in found.values() for trigger in own if trigger.get("subtype") == command]

    async def is_on():
        return hass.states.is_state(LAMP, "on")

    (trigger,) = await until(offered)
    trigger.pop("metadata", None)
    automation = {"triggers": [trigger], "actions": [{"action": "input_boolean.turn_on", "entity_id": LAMP}]}
    assert await async_setup_component(hass, "automation", {"automation": [automation]})
    await hass.async_block_till_done()
    await asyncio.sleep(2)  # It gathers subscriptions for a moment before it sends them.
    print("ready", flush=True)
    await until(is_on)


async def through_wyoming(hass, port, pcm_file):
    from homeassistant.components import assist_pipeline, stt
    from homeassistant.components.homeassistant.exposed_entities import async_expose_entity

    await add_integration(hass, "wyoming", {"host": "127.0.0.1", "port": port})
    async_expose_entity(hass, "conversation", LAMP, True)
    await assist_pipeline.async_update_pipeline(
        hass,
        assist_pipeline.async_get_pipeline(hass),
        stt_engine="stt.sayagain",
        stt_language="en",
        wake_word_entity="wake_word.sayagain",
        wake_word_id="computer",
    )

    async def microphone():
        pcm = Path(pcm_file).read_bytes()
        for start in range(0, len(pcm), 3_200):
            yield pcm[start : start + 3_200]
            await asyncio.sleep(0.095)
        print("the audio ran out")

    await assist_pipeline.async_pipeline_from_audio_stream(
        hass,
        context=core.Context(),
        event_callback=lambda event: print(event.type, event.data, file=sys.stderr),
        stt_metadata=stt.SpeechMetadata("en", "wav", "pcm", 16, 16_000, 1),
        stt_stream=microphone(),
        start_stage=assist_pipeline.PipelineStage.WAKE_WORD,
        end_stage=assist_pipeline.PipelineStage.INTENT,
    )


async def main(folder, way, port, argument):
    Path(folder, "configuration.yaml").touch()
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    assert await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    # Its web server is not needed, and would open a port to the network.
    with (
        patch("homeassistant.components.http.HomeAssistantHTTP.async_bind", AsyncMock()),
        patch("homeassistant.components.http.async_get_source_ip", AsyncMock(return_value="127.0.0.1")),
    ):
        for domain in ("homeassistant", "http", "input_boolean"):
            assert await async_setup_component(hass, domain, {"input_boolean": {"lamp": {"name": "Lamp"}}})
    hass.set_state(core.CoreState.running)
    try:
        await {"mqtt": through_mqtt, "wyoming": through_wyoming}[way](hass, int(port), argument)
        print(hass.states.get(LAMP).state, flush=True)
    finally:
        await hass.async_stop(force=True)


asyncio.run(main(*sys.argv[1:]))
