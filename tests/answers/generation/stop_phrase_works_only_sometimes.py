from tests.trials import right, wrong

STARTER = "phrase-missed"


@right
def letter_by_letter(pieces, stop):
    text = ""
    for letter in (letter for piece in pieces for letter in piece):
        text += letter
        if text.endswith(stop):
            return text.removesuffix(stop)
    return text


@right
def by_finding(pieces, stop, keep=0):
    text = ""
    for piece in pieces:
        text += piece
        if (at := text.find(stop)) >= 0:
            return text[: at + keep]
    return text


@wrong("phrase-kept")
def keeps_it(pieces, stop):
    return by_finding(pieces, stop, keep=len(stop))


@wrong("reads-too-far")
def reads_everything(pieces, stop):
    return "".join(pieces).split(stop)[0]


@wrong("wrong-values")
def strips(pieces, stop):
    return by_finding(pieces, stop).rstrip(stop + " ")
