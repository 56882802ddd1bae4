import gzip

import nibabel as nib
import numpy as np
import pytest
from nibabel.orientations import axcodes2ornt, ornt_transform

from imbalmed_core import InputError
from imbalmed_core.files import File
from imbalmed_core.imaging.volume import read_nifti


def marked_head():
    """One bright voxel, on the patient's left, at the front and the top."""
    voxels = np.zeros((10, 12, 14), np.float32)
    voxels[1, 10, 12] = 1
    return nib.Nifti1Image(voxels, np.diag([1, 2, 3, 1]))


@pytest.mark.parametrize("axes", ["RAS", "LPI", "PSL", "IRA"])
def test_left_stays_left_however_the_file_is_stored(axes):
    stored = marked_head().as_reoriented(ornt_transform(axcodes2ornt("RAS"), axcodes2ornt(axes)))
    planes = read_nifti(File("s.nii", stored.to_bytes())).planes(1, 10, 12)
    for plane, expected in zip(planes, ["LA", "LS", "AS"], strict=True):
        ((row, column),) = np.argwhere(plane.pixels)
        height, width = plane.pixels.shape
        nearest = plane.sides[int(column > width / 2)] + plane.sides[2 + int(row > height / 2)]
        assert (nearest, plane.cursor) == (expected, (column, row))
    assert [plane.pixel_size for plane in planes] == [(1, 2), (1, 3), (2, 3)]


def test_a_name_in_the_header_is_not_stored():
    image = marked_head()
    image.header["descrip"] = b"Example Name"
    assert b"Example" not in gzip.decompress(read_nifti(File("s", image.to_bytes())).to_nifti())


def bad_scans():
    whole, mirrored, huge = marked_head().to_bytes(), marked_head(), marked_head().header
    mirrored.set_qform(np.diag([-1, 2, 3, 1]), code=1, update_affine=False)
    huge.set_data_shape((9000, 9000, 9000))
    return {
        "not a whole NIfTI": gzip.compress(whole[:2000]),
        "not a whole NIfTI scan": b"a,b\n1,2\n" * 99,
        "single 3-D scan": nib.Nifti1Image(np.ones((9, 9, 9, 3)), np.eye(4)).to_bytes(),
        "no orientation": nib.Nifti1Image(np.ones((9, 9, 9)), None).to_bytes(),
        "two different orientations": mirrored.to_bytes(),
        "the limit is": huge.binaryblock + whole[348:],
    }


@pytest.mark.parametrize("message", bad_scans())
def test_a_bad_scan_is_refused(message):
    with pytest.raises(InputError, match=message):
        read_nifti(File("s.nii", bad_scans()[message]))
