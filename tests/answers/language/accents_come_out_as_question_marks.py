import codecs

from tests.trials import right, wrong

STARTER = "tokens-decoded-apart"


@right
def as_a_stream(tokens, pieces):
    return "".join(codecs.iterdecode((pieces[t] for t in tokens), "utf-8", "replace"))


@right
def by_a_buffer(tokens, pieces):
    data = bytearray()
    for token in tokens:
        data += pieces[token]
    return str(data, "utf-8", "replace")


@wrong("broken-bytes-raise")
def strict(tokens, pieces):
    return b"".join(pieces[t] for t in tokens).decode()


@wrong("broken-bytes-vanish")
def ignores(tokens, pieces):
    return b"".join(pieces[t] for t in tokens).decode(errors="ignore")


@wrong("tokens-decoded-apart")
def ignores_in_each(tokens, pieces):
    return "".join(pieces[t].decode(errors="ignore") for t in tokens)


@wrong("wrong-values")
def latin(tokens, pieces):
    return "".join(pieces[t].decode("latin-1") for t in tokens)


@wrong("wrong-type")
def leaves_bytes(tokens, pieces):
    return b"".join(pieces[t] for t in tokens)
