"""Viewing an image's voxels can replace its buffer, so no two threads may do it to one image."""

import threading
from collections import defaultdict

import SimpleITK as sitk

import tumorseg


def test_no_image_is_viewed_or_written_by_two_workers(phantom_study, tmp_path, monkeypatch):
    workers, images = defaultdict(set), []

    def watched(function):
        def call(image, *arguments, **options):
            if threading.current_thread() is not threading.main_thread():
                images.append(image)  # kept, so that no other image gets its id
                workers[id(image)].add(threading.current_thread())
            return function(image, *arguments, **options)

        return call

    for name in ("GetArrayViewFromImage", "GetArrayFromImage", "WriteImage"):
        monkeypatch.setattr(sitk, name, watched(getattr(sitk, name)))
    tumorseg.segment(phantom_study, output=tmp_path / "out", quality="fast")
    assert max(map(len, workers.values())) == 1
