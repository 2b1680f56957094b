"""Reading a folder of pictures as people really keep them."""

import shutil

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image

from torchclinic.errors import ClinicError
from torchclinic.lessons import folders
from torchclinic.lessons.folders import open_picture, read_folder, write_clothes


def prepare(picture):
    return torch.tensor(np.asarray(picture.resize((8, 8))))


@pytest.mark.parametrize(
    ("mode", "colour", "name", "seen"),
    [
        ("L", 90, "a.JPG", (90, 90, 90)),
        ("I;16", 90 * 257, "a.png", (90, 90, 90)),
        ("RGBA", (9, 9, 9, 0), "a.png", (255, 255, 255)),
        ("RGBA", (9, 8, 7, 255), "a.png", (9, 8, 7)),
        ("CMYK", (0, 255, 255, 0), "a.tiff", (255, 0, 0)),
    ],
)
def test_a_picture_is_read_as_a_viewer_shows_it(mode, colour, name, seen, tmp_path):
    Image.new(mode, (5, 3), colour).save(tmp_path / name)
    assert open_picture(tmp_path / name).getpixel((0, 0)) == seen


@pytest.mark.parametrize("values", [np.float32([[0, 0.5, 1]]), np.int32([[-900, 0, 900]])])
def test_a_scan_of_32_bits_keeps_its_shades(values, tmp_path):
    Image.fromarray(values).save(tmp_path / "a.tiff")
    assert np.asarray(open_picture(tmp_path / "a.tiff"))[0, :, 0].tolist() == [0, 127, 255]


def test_a_photograph_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (5, 3)).save(tmp_path / "a.jpg", exif=exif)
    assert open_picture(tmp_path / "a.jpg").size == (3, 5)


def test_strays_and_copies_are_left_out_and_reported(tmp_path, capsys):
    folder = write_clothes(tmp_path / "my pictures", each=4)
    for name in ("notes.txt", "coat/Thumbs.db", "coat/.DS_Store"):
        (folder / name).write_text("no picture", encoding="utf-8")
    for name in (".ipynb_checkpoints", "__MACOSX"):
        (folder / name).mkdir()
    (folder / "coat/cut.png").write_bytes((folder / "coat/0.png").read_bytes()[:99])
    shutil.copy(folder / "coat/0.png", folder / "coat/0 (1).png")
    Image.new("RGB", (90, 40), "red").save(folder / "boot/wide.jpeg")

    classes, train, held_out = read_folder(str(folder), prepare)
    assert sorted(classes) == ["T-shirt", "boot", "coat", "sandal", "trainer"]
    assert held_out[1].tolist() == [0, 1, 2, 3, 4] and train[0].shape == (16, 8, 8, 3)
    assert len(torch.cat([train[0], held_out[0]]).unique(dim=0)) == 21
    assert "coat: 4 pictures, and 1 left out as copies; 2 not readable" in capsys.readouterr().out
    assert len(read_folder(folder, prepare, at_most=2).train[0]) == 5


def test_a_large_folder_is_cut_down_and_says_how(tmp_path, capsys, monkeypatch):
    for kind in range(23):
        (subfolder := tmp_path / "many" / f"kind{kind:02}").mkdir(parents=True)
        for shade in range(18):
            Image.new("L", (2, 2), shade).save(subfolder / f"{shade}.png")
    classes, train, held_out = read_folder(tmp_path / "many", prepare)
    assert (len(classes), len(train[0]), len(held_out[0])) == (20, 240, 80)
    said = capsys.readouterr().out
    assert "leaves out 3, from kind20 on" in said and "16 pictures; 2 more files left out" in said

    monkeypatch.setattr(folders, "READING_SECONDS", 0)
    with pytest.raises(ClinicError, match="reading is too slow"):
        read_folder(tmp_path / "many", prepare)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("nowhere", "no folder at"), ("train/coat", "for each class"), (".", "directly in its")],
)
def test_a_bad_folder_gets_its_cause(name, cause, tmp_path):
    for split in ("train", "val"):
        write_clothes(tmp_path / "all" / split, each=2)
    with pytest.raises(ClinicError, match=cause):
        read_folder(tmp_path / "all" / name, prepare)
