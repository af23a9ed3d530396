"""Small images and DICOM series for the tests of reading, finding and batches."""

import nibabel as nib
import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid
from scipy.spatial.transform import Rotation

AXES = Rotation.from_euler("xyz", (12, -7, 20), degrees=True).as_matrix() * (9.0, 8.0, 10.0)
ORIGIN = np.array([-80.0, -95.0, -40.0])


def voxels(seed=0, shape=(14, 22, 18)):
    return np.random.default_rng(seed).integers(1, 1000, shape).astype(np.int16)


def nifti(array, axes=AXES, kind=nib.Nifti1Image):
    """An image from kji voxels and LPS axes."""
    affine = np.diag([-1, -1, 1, 1]) @ nib.affines.from_matvec(axes, ORIGIN)
    return kind(array.T, affine)


def write_files(folder, *names):
    """One NIfTI for each name, no two alike."""
    for name in names:
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(nifti(voxels(list(name.encode()))).to_bytes())
    return folder


def write_dicom(folder, description, array=None, axes=AXES, origin=ORIGIN, number=1, **tags):
    """A classic series in files without extensions, whose names are in no useful order."""
    array = voxels(number) if array is None else array
    folder.mkdir(parents=True, exist_ok=True)
    spacing = np.linalg.norm(axes, axis=0)
    tags = {
        "SOPClassUID": MRImageStorage,
        "SpecificCharacterSet": "ISO_IR 192",
        "Modality": "MR",
        "PatientName": "Zzyzx^Quentin",
        "PatientID": "MRN7741",
        "StudyDate": "20240131",
        "StudyInstanceUID": "1.2.3",
        "SeriesInstanceUID": generate_uid(),
        "FrameOfReferenceUID": "1.2.3.4",
        "SeriesNumber": number,
        "SeriesDescription": description,
        "ImageType": ["ORIGINAL", "PRIMARY", "M"],
        "ImageOrientationPatient": (axes / spacing).T[:2].ravel().round(7).tolist(),
        "PixelSpacing": spacing[1::-1].round(7).tolist(),
    } | tags
    paths = []
    for index, pixels in enumerate(array):
        dataset = pydicom.Dataset()
        dataset.update(tags)
        dataset.InstanceNumber = len(array) - index
        dataset.ImagePositionPatient = (origin + index * axes[:, 2]).round(5).tolist()
        dataset.set_pixel_data(pixels, "MONOCHROME2", 16)
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        paths.append(folder / f"I{number}{str(index)[::-1]:_>4}")
        dataset.save_as(paths[-1], enforce_file_format=True)
    return paths


def axes_of(image):
    return np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()


def assert_image(image, array, axes=AXES, origin=ORIGIN, tolerance_mm=1e-3):
    np.testing.assert_allclose(sitk.GetArrayViewFromImage(image), array, rtol=1e-5)
    np.testing.assert_allclose(axes_of(image), axes, atol=tolerance_mm)
    np.testing.assert_allclose(image.GetOrigin(), origin, atol=tolerance_mm)
