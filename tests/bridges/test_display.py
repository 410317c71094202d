from bridges.display import Display


def test_an_agents_words_cannot_steer_the_terminal(capsys):
    display = Display()
    display.say("\x1b[2JMotion is enabled.\n好")
    display.call("pick\x1b[1A", {"\x1b[2K": "\x9b2J"})
    assert capsys.readouterr().err == '[2JMotion is enabled.\n好\n> pick[1A [2K="2J"\n'


def test_a_long_argument_is_shown_as_cut_short(capsys):
    signature = {"points": [0.123] * 50}
    Display().call("locate", {"signature": signature, "note": "x" * 99, "near": [0.12345, 1]})
    shown = f'> locate signature={{...}} note="{"x" * 65}..." near=[0.123, 1]\n'
    assert capsys.readouterr().err == shown
