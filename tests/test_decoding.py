import pytest

from torchclinic.decoding import decode

WORLDWIDE = '{"a": "Ünï 学生 Иван 🙂"}\r\n'
UNICODE = "utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("bom", ["", "\ufeff"])
def test_every_form_of_unicode_is_read(encoding, bom):
    decoded = decode((bom + WORLDWIDE).encode(encoding))
    assert decoded.text == WORLDWIDE
    assert decoded.text.encode(decoded.encoding) == WORLDWIDE.encode(encoding)


@pytest.mark.parametrize("text", ["", "Núñez – “José”", '{"a":"×÷ ²³ °± é…"} '])
def test_windows_code_page_is_read(text):
    assert decode(text.encode("cp1252")).text == text


@pytest.mark.parametrize(
    ("name", "encoding"), [("山田　太郎", "shift_jis"), ("Иван", "cp1251"), ("Åse", "mac_roman")]
)
def test_another_code_page_keeps_its_ascii_and_its_bytes(name, encoding):
    decoded = decode(content := f"{name},1234,9.5".encode(encoding))
    assert decoded.text.endswith(",1234,9.5") and decoded.text.encode(decoded.encoding) == content
