"""The state machine: worked examples, and then what must hold after any history."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from sayagain.acting.gate import Gate
from sayagain.acting.profile import Command, Confirm, Profile, Wake
from sayagain.result import Failure, Result

NOW = 1_000.0
AWAKE_S, WITHIN_S, SPEECH_S = 6, 3, 0.5
PROFILE = Profile(
    vocab="cockpit",
    path=Path("profile.toml"),
    wake=Wake("computer", AWAKE_S, "rest"),
    mode="ground",
    modes={"ground": ("taxi", "take off"), "air": ("eject",)},
    commands={
        "taxi": Command(key="t", also=("roll",)),
        "take off": Command(switch_to="air"),
        "eject": Command(key="e", confirm=Confirm("confirm", WITHIN_S)),
        "heading": Command(key="h", confirm=Confirm("confirm", WITHIN_S)),
        "stop": Command(key="s", while_asleep=True),
    },
)
WORDS = ("computer", "rest", "confirm", "roll", *PROFILE.commands)


def speech(word, start_s, age_s=0.0, **fields):
    times = {"start_s": start_s, "end_s": start_s + SPEECH_S}
    deadline = {"heard_at": NOW - age_s, "expires_at": NOW - age_s + 2}
    return Result(**{"command": word, "best": word} | times | deadline | fields)


def outcomes(gate, *said):
    """What fired, or why nothing did. A word alone is said a second after the one before."""
    results = [speech(each, n) if isinstance(each, str) else each for n, each in enumerate(said)]
    decisions = [gate.hear(result, NOW) for result in results]
    return [each.fired.command if each.fired else each.result.reason for each in decisions]


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        (["taxi", "stop", "computer", "roll"], ["asleep", "stop", None, "taxi"]),
        (["computer", "rest", "taxi"], [None, None, "asleep"]),
        (["computer", speech("taxi", 6.4), speech("taxi", 7)], [None, "taxi", "asleep"]),
        (["computer", "eject", "take off", "roll"], [None, "out_of_mode", "take off", "out_of_mode"]),
        (
            ["computer", "heading", "confirm", "confirm"],
            [None, "unconfirmed", "heading", "nothing_to_confirm"],
        ),
        (["computer", "heading", speech("confirm", 4.6)], [None, "unconfirmed", "nothing_to_confirm"]),
        (["computer", "heading", "taxi", "confirm"], [None, "unconfirmed", "taxi", "nothing_to_confirm"]),
        (["computer", speech("taxi", 1, age_s=2.1)], [None, "expired"]),
        ([speech("computer", 0, age_s=2.1), "taxi"], ["expired", "asleep"]),
    ],
)
def test_examples(said, expected):
    assert outcomes(Gate(PROFILE), *said) == expected


def test_a_confirmed_command_keeps_its_slots_and_takes_the_confirmations_deadline():
    gate = Gate(PROFILE)
    outcomes(gate, "computer", speech("heading", 1, age_s=1.5, slots={"degrees": "270"}))
    fired = gate.hear(speech("confirm", 2), NOW).fired
    assert (fired.slots, fired.expires_at) == ({"degrees": "270"}, NOW + 2)


@pytest.mark.parametrize(
    ("between", "last"),
    [
        (speech("confirm", 2, command=None, reason="ambiguous", say_again=True), "heading"),
        (speech("taxi", 2, command=None, reason="unknown_word"), "heading"),
        (speech("heading", 2, command=None, reason="ambiguous", say_again=True), "nothing_to_confirm"),
        (Result(error=Failure("lost_audio", "")), "nothing_to_confirm"),
    ],
    ids=["a misheard confirmation", "a cough", "a misheard correction", "lost audio"],
)
def test_what_may_have_been_a_correction_withdraws_the_command(between, last):
    assert outcomes(Gate(PROFILE), "computer", "heading", between, "confirm")[-1] == last


def test_feedback_is_given_only_to_someone_who_is_listened_to():
    gate = Gate(PROFILE)
    gate.tones.add(3, 3.2)
    missed = speech("taxi", 0, command=None, reason="ambiguous", say_again=True)
    assert gate.hear(missed, NOW).cues == ()
    assert gate.hear(speech("computer", 1), NOW).cues == ("wake",)
    assert gate.hear(replace(missed, start_s=2, end_s=2.5), NOW).cues == ("say_again",)
    assert gate.hear(replace(missed, start_s=3, end_s=3.2), NOW).cues == ()
    assert gate.hear(speech("taxi", 3), NOW).cues == ("command",)
    assert [gate.tick(at_s) for at_s in (7, 8, 9)] == [(), ("sleep",), ()]


EVENTS = {  # with how often each happens
    **{("say", word): 5 if word in ("computer", "confirm", "eject") else 2 for word in WORDS},
    **{(kind, word): 0.3 for kind in ("late", "misheard") for word in WORDS},
    **{("mode", mode): 2 for mode in PROFILE.modes},
    **{(kind, None): 1 for kind in ("wake", "sleep", "sound")},
    **{("mute", True): 1, ("mute", False): 6, ("press", False): 1, ("press", True): 4},
}


def random_history(rng):
    """Each event has a pause before it. A result has a delay, in which other things happen."""
    events = rng.choices(list(EVENTS), list(EVENTS.values()), k=300)
    return [(event, rng.choice([0.1, 0.1, 0.3, 1, 2, 4]), rng.choice([0, 0.7])) for event in events]


histories = st.randoms(use_true_random=True).map(random_history)


def play(history, push_to_talk):
    """Yield each decision that fires, with a log of all that the gate was told before it."""
    gate, at_s, free_s, timed, log = Gate(PROFILE), 0.0, 0.0, [], []
    gate.push_to_talk = push_to_talk
    for (kind, what), pause_s, delay_s in history:
        at_s += pause_s
        if kind in ("say", "late", "misheard"):
            at_s = max(at_s, free_s)
            free_s = at_s + SPEECH_S + delay_s + 0.01
            timed.append((free_s - 0.01, kind, what, at_s))
        else:
            timed.append((at_s, kind, what, at_s))
    for now_s, kind, what, start_s in sorted(timed, key=lambda event: event[0]):
        gate.tick(now_s)
        decision, mode = None, gate.mode
        match kind:
            case "mute":
                gate.mute(what, now_s)
            case "press":
                gate.pressed.set(what, now_s)
            case "mode":
                gate.switch(what)
            case "wake":
                gate.wake(now_s)
            case "sleep":
                gate.sleep()
            case "sound":
                gate.sounds.add(now_s, now_s + 0.4)
            case "misheard":
                decision = gate.hear(speech(what, start_s, command=None, reason="ambiguous"), NOW)
            case _:
                decision = gate.hear(speech(what, start_s, age_s=3 * (kind == "late")), NOW)
        if decision:
            assert (decision.result.command is None) == (decision.result.reason is not None)
            if decision.fired:
                yield decision, kind, start_s, mode, log
        log.append((kind, what, start_s, decision))


def switch_states(log, switch, from_s):
    """Its state at this time, and each that it has had since."""
    changes = [(at_s, on) for kind, on, at_s, _ in log if kind == switch]
    before = [False, *(on for at_s, on in changes if at_s < from_s)][-1]
    return [before, *(on for at_s, on in changes if at_s >= from_s)]


@given(histories)
def test_nothing_acts_while_asleep(history):
    for decision, _, start_s, _, log in play(history, False):
        woken = []
        for kind, _, at_s, earlier in log:
            word = earlier and earlier.result.command
            if kind == "sleep" or word == "rest":
                woken.clear()
            elif kind == "wake" or word == "computer":
                woken.append(at_s + (SPEECH_S if word else 0))
        assert decision.fired.command == "stop" or any(at_s <= start_s <= at_s + AWAKE_S for at_s in woken)


@given(histories, st.booleans())
def test_nothing_acts_while_muted_or_unpressed_or_over_its_own_sound(history, push_to_talk):
    for _, _, start_s, _, log in play(history, push_to_talk):
        assert not any(switch_states(log, "mute", start_s))
        assert not any(kind == "sound" and -SPEECH_S < start_s - at_s < 0.4 for kind, _, at_s, _ in log)
        assert any(switch_states(log, "press", start_s)) or not push_to_talk


@given(histories)
def test_nothing_acts_out_of_mode_or_expired_or_rejected(history):
    for decision, kind, _, mode, _ in play(history, False):
        assert decision.fired.command in (*PROFILE.modes[mode], "heading", "stop")
        assert kind == "say"
        assert decision.fired.expires_at > NOW


@given(histories)
def test_nothing_acts_unconfirmed_and_nothing_twice(history):
    for decision, _, start_s, _, log in play(history, False):
        if PROFILE.commands[decision.fired.command].confirm:
            counted = [
                d.result for *_, d in log if d and (d.result.command or d.result.reason == "unconfirmed")
            ]
            assert (decision.result.command, counted[-1].reason) == ("confirm", "unconfirmed")
            assert counted[-1].best == decision.fired.command
            assert start_s <= counted[-1].end_s + WITHIN_S


def test_the_histories_reach_every_command():
    """Or the properties above would hold of a gate that never opens."""
    fired = set()

    @given(histories)
    def gather(history):
        fired.update(decision.fired.command for decision, *_ in play(history, False))

    gather()
    assert fired == PROFILE.commands.keys()
