"""The peer of `imbalmed scan`, run in antspyx's own environment: ASSETS SCAN OUT."""

import sys

import ants

assets, path, out = sys.argv[1:]
head, mask, atlas = (
    ants.image_read(f"{assets}/{n}.nii.gz") for n in ("t1", "intracranial", "cerebra")
)
scan = ants.image_read(path)
inside = ants.threshold_image(scan, 1e-6, 1e9)
corrected = ants.n4_bias_field_correction(scan, inside)
registered = ants.registration(head * mask, corrected, "SyN")
jacobian = ants.create_jacobian_determinant_image(head, registered["fwdtransforms"][0])
tissues = ants.atropos(corrected, inside, i="kmeans[3]", m="[0.2,1x1x1]")["segmentation"]
regions = ants.apply_transforms(
    scan, atlas, registered["invtransforms"], "nearestNeighbor", whichtoinvert=[True, False]
)
for name, image in (("jacobian", jacobian), ("tissues", tissues), ("regions", regions)):
    ants.image_write(image, f"{out}/{name}.nii.gz")
