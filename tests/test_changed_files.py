"""Pairing the files that two runs read, and naming those that changed."""

import pytest
from project_files import run_command, write, write_training

from experiments.checking.changed_files import paired_paths


@pytest.mark.parametrize("new_root", ["/old", "/moved/elsewhere"])
@pytest.mark.parametrize(
    "files",
    [
        ["train/data.txt", "test/data.txt"],
        ["data.txt", "sub/data.txt"],
        ["a/x/data.txt", "b/x/data.txt", "c/data.txt"],
    ],
)
def test_files_of_one_name_are_paired_by_their_place_in_the_project(files, new_root):
    expected = {f"/old/{file}": f"{new_root}/{file}" for file in files}
    assert paired_paths(expected.keys(), expected.values()) == expected


def test_a_file_that_moved_within_the_project_is_paired_by_its_name():
    assert paired_paths(["/p/a/data.txt"], ["/p/b/data.txt"]) == {"/p/a/data.txt": "/p/b/data.txt"}


def test_a_new_file_of_the_same_name_stays_unpaired():
    pairs = paired_paths(["/p/train/data.txt"], ["/p/test/data.txt", "/p/train/data.txt"])
    assert pairs == {"/p/train/data.txt": "/p/train/data.txt"}


def test_a_file_with_two_equally_likely_partners_stays_unpaired():
    assert paired_paths(["/p/a/data.txt"], ["/p/b/data.txt", "/p/c/data.txt"]) == {}


def test_files_of_one_name_are_shown_with_their_path_in_the_project(cli):
    write("data/train/x.txt", "1")
    write("data/test/x.txt", "2")
    write_training("return sum(int(Path(name).read_text()) for name in glob.glob('data/*/x.txt'))")
    run_command(cli, "train.py")
    write("data/train/x.txt", "10")
    write("data/valid/x.txt", "3")
    printed = cli("rerun 1 --trust").out
    assert "data: data/train/x.txt holds other bytes" in printed
    assert "data: data/valid/x.txt was read by only one of the runs" in printed
    assert "data/test/x.txt" not in printed
