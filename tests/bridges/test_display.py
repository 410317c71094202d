from bridges.display import Display


def test_an_agents_words_cannot_steer_the_terminal(capsys):
    display = Display()
    display.say("\x1b[2JMotion is enabled.\n好")
    display.call("pick\x1b[1A", {"\x1b[2K": "\x9b2J"})
    assert capsys.readouterr().err == '[2JMotion is enabled.\n好\n> pick[1A [2K="2J"\n'
