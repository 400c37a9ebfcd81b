import unicodedata

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sayagain.acting.document import MAX_BYTES
from sayagain.errors import SayagainError
from tests.support.takes import refusal

CONTRACT = """\
vocab = "cockpit"
wake = { command = "computer", for_s = 10 }    # other commands count only for so long after it

[commands.heading]
run = ["./set-heading", "{degrees}"]           # no shell; a slot stays one argument

[commands.eject]
key = "ctrl+e"
confirm = { command = "confirm", within_s = 3 }
"""


def test_a_profile_is_read_and_a_missing_program_is_only_a_warning(load, tmp_path):
    profile = load(CONTRACT)
    assert (profile.name, profile.wake.for_s, profile.commands["eject"].confirm.within_s) == (
        "profile",
        10,
        3,
    )
    assert profile.warnings == (f'{profile.path}, line 5: there is no program "./set-heading" to run',)
    (tmp_path / "set-heading").touch(0o755)
    assert load(CONTRACT).warnings == ()


@pytest.mark.parametrize(
    ("right", "wrong", "line", "said"),
    [
        ('"cockpit"', '"cokpit"', 1, 'no vocabulary "cokpit": did you mean "cockpit"?'),
        ("vocab =", "vocabulary =", 1, 'no key "vocabulary" here: did you mean "vocab"?'),
        ('vocab = "cockpit"', "", 1, 'needs the key "vocab"'),
        ('"computer"', '"Computer"', 2, 'did you mean "computer"?'),
        ("for_s", "for", 2, 'did you mean "for_s"?'),
        ("= 10", '= "10"', 2, '"for_s" is wrong: expected a number, got text in quotes'),
        ("= 10", "= nan", 2, "expected a number > 0"),
        (", for_s = 10", "", 2, 'needs "for_s" or "sleep"'),
        ("commands.heading", "command.heading", 4, 'did you mean "commands"?'),
        ("commands.heading", "commands.heding", 4, 'did you mean "heading"?'),
        ("commands.heading", "commands.one", 4, 'has no command "one"'),
        ("commands.heading", "commands._ignore", 4, 'has no command "_ignore"'),
        ("{degrees}", "{degree}", 5, 'no slot "degree" here: did you mean "degrees"?'),
        ("./set-heading", "./{degrees}", 5, "a slot cannot choose the program"),
        ('["./set-heading", "{degrees}"]', '"./set-heading {degrees}"', 5, "expected a list in [ ]"),
        ("ctrl+e", "ctlr+e", 8, 'no key "ctlr": did you mean "ctrl"?'),
        ('"ctrl+e"', "“ctrl+e”", 8, "has a left double quotation mark"),
        ("key =", "keys =", 8, 'did you mean "key"?'),
        ('key = "ctrl+e"', 'type = "{degrees}"', 8, 'no slot "degrees" here: there are none'),
        ('key = "ctrl+e"', 'tone = "rizing"', 8, 'did you mean "rising"?'),
        ('key = "ctrl+e"', 'sound = "gone.wav"', 8, "gone.wav: No such file"),
        ('key = "ctrl+e"', 'publish = "a/b"', 8, "needs a broker"),
        ('key = "ctrl+e"', 'url = "file:///etc"', 8, "must look like http"),
        ('key = "ctrl+e"', "hold_s = 2", 8, '"hold_s" belongs beside "key"'),
        ('key = "ctrl+e"', 'switch_to = "air"', 8, 'no mode "air": there are none'),
        ('key = "ctrl+e"', 'also = ["heading"]', 8, 'belongs to "heading" already'),
        ('key = "ctrl+e"', 'then = [\n  { key = "a" },\n  { wait = 1 },\n]', 10, 'did you mean "wait_s"?'),
        ('key = "ctrl+e"', 'then = [\n  { key = "a" },\n  { key = "spase" },\n]', 10, 'mean "space"?'),
        ('"confirm"', '"confrim"', 9, 'did you mean "confirm"?'),
        ('"confirm"', '"eject"', 9, "cannot confirm itself"),
        ("confirm = {", "confrim = {", 9, 'did you mean "confirm"?'),
        ("3 }\n", '3 }\n[on.sleeping]\ntone = "tick"', 10, 'did you mean "sleep"?'),
        ("3 }\n", '3 }\n[modes]\nair = [\n  "eject",\n  "gear upp",\n]', 13, 'did you mean "gear up"?'),
        ("3 }\n", '3 }\n[push_to_talk]\nkey = "f1"\nbutton = 1', 10, "needs either"),
        ("3 }\n", '3 }\n[mqtt]\nurl = "mqtt://me:secret@"', 11, "must look like mqtt"),
        ("3 }\n", '3 }\n[mqtt]\nurl = "mqtt://localhost"\ncontrol = "#"', 12, "wildcards"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_the_nearest_word(load, right, wrong, line, said):
    error = refusal(load, CONTRACT.replace(right, wrong))
    assert error.code == "bad_profile"
    assert f"profile.toml, line {line}: " in error.message
    assert said in error.message
    assert "secret" not in error.message


@pytest.mark.parametrize(
    "action", ['url = "http://{side}/x"', 'url = "http://localhost:{degrees}"', 'publish = "{side}/x"']
)
def test_a_slot_cannot_choose_where_a_command_goes(load, action):
    text = f'vocab = "cockpit"\nmqtt.url = "mqtt://localhost"\n[commands.heading]\n{action}'
    assert "line 4: a slot cannot choose" in refusal(load, text).message


def test_a_profile_may_be_saved_as_windows_and_macos_save_it(load):
    text = CONTRACT + '[commands."café"]\nkey = "c"\n'
    saved = unicodedata.normalize("NFD", text).replace("\n", "\r\n").encode("utf-8-sig")
    assert load(saved) == load(text)
    assert "line 8" in refusal(load, saved.replace(b"ctrl", b"ctlr")).message
    for encoding in ("utf-16", "utf-16-le", "latin-1"):
        assert "save it as UTF-8" in refusal(load, text.encode(encoding)).message
    assert refusal(load, b"#" * (MAX_BYTES + 1)).code == "too_large"


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.integers(0, len(CONTRACT)), st.integers(0, 5), st.text('[]{}"=.,\n 1a#\\', max_size=3))
def test_no_slip_of_the_hand_gives_anything_but_a_line_number(load, at, n_lost, typed):
    try:
        load(CONTRACT[:at] + typed + CONTRACT[at + n_lost :])
    except SayagainError as error:
        message = error.message
    else:
        return
    assert "profile.toml, line " in message
