"""Simulated T1 scans with exact labels, drawn from one template (after Billot et al., SynthSeg).

Each is a new head: atrophied, deformed, refolded, and given its own contrast, bias and noise.
"""

import numpy as np
import torch
from torch.nn import functional

MIDLINE, MID_HIPPOCAMPUS = 88, 98


def blurred(volume, sigma):
    for axis, width in enumerate(np.broadcast_to(sigma, 3)):
        reach = int(2.5 * width + 0.5)
        weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / max(width, 1e-3)) ** 2)
        weights /= weights.sum()
        volume = sum(w * volume.roll(i - reach, axis - 3) for i, w in enumerate(weights))
    return volume


def flow(source, sink):
    """The velocity that makes `source` swell at unit rate, at the expense of `sink`."""
    divergence = torch.fft.fftn(blurred(source - sink * source.sum() / sink.sum(), 0.6))
    waves = [2 * np.pi * torch.fft.fftfreq(size, device=source.device) for size in source.shape]
    waves = torch.stack(torch.meshgrid(*waves, indexing="ij"))
    potential = -divergence / waves.square().sum(0).clamp(min=1e-9)
    return torch.fft.ifftn(1j * waves * potential, dim=(1, 2, 3)).real


def lattice(shape, device):
    axes = [torch.arange(size, dtype=torch.float32, device=device) for size in shape]
    return torch.stack(torch.meshgrid(*axes, indexing="ij"))[None]


def sampled(volume, places):
    sizes = places.new_tensor(volume.shape[2:]).view(1, 3, 1, 1, 1)
    grid = (2 * places / (sizes - 1) - 1).flip(1).permute(0, 2, 3, 4, 1)
    volume = volume.expand(len(places), -1, -1, -1, -1)
    return functional.grid_sample(volume, grid, padding_mode="border", align_corners=True)


def step(values, threshold, width=0.06):
    return torch.sigmoid((values - threshold) / width)


def with_alveus_and_fimbria(maps, template):
    """The atlas leaves out the white matter on the hippocampus; tracing protocols include it."""
    grey = maps["hippocampus"]
    around = (blurred(grey, 2.0) > 0.42) | (grey.roll(1, 2) + grey.roll(2, 2) > 0)
    taken = sum(maps[name] for name in ("ventricle", "amygdala", "deep", "stem")) > 0
    return ((grey > 0) | (around & ~taken & (template > 0.7))).float()


def occipital_horns(template):
    """Averaging has erased these. The lower the threshold on this map, the longer the horn."""
    x, y, z = lattice(template.shape, template.device)[0]
    back = ((68 - y) / 38).clamp(min=0)
    across = ((x - MIDLINE).abs() - 29 + 9 * back**2) / 4, (z - 84 + 3 * back) / 7
    return (1 - 0.5 * back - torch.hypot(*across) - (y - 68).clamp(min=0) / 4).clamp(min=0)


class Synthesiser:
    """Draws the part `shown` of the region `box`, with flows on a grid of `stride` mm."""

    def __init__(self, path, device, box, shown, stride, batch):
        self.device, self.stride, self.batch = device, stride, batch
        maps = {k: torch.tensor(v, device=device).float() for k, v in np.load(path).items()}
        template, real = maps.pop("heads")
        maps["intracranial"] = step(blurred(maps["intracranial"], 1.5), 0.3, 0.02)
        maps["brain"] = step(blurred(maps["brain"], 1.0), 0.45, 0.02)
        self.flows = torch.stack([f[:, *box] for f in self._flows(maps, template)])
        self.flows = self.flows[..., ::stride, ::stride, ::stride] / stride
        maps["rim"] = maps["hippocampus"] * blurred(maps["horn"] + maps["amygdala"], 0.8) * 4
        maps["near"] = (blurred(maps["hippocampus"], 2.0) * 8).clamp(max=1)
        maps["lining"] = (blurred(maps["ventricle"], 4.0) * 5).clamp(max=1)
        _, y, _ = lattice(template.shape, device)[0]
        maps["choroid"] = step(y, 72, 2) * (1 - step(y, 112, 4)) * step(template, 0.15, 0.1)
        maps["core"] = step(blurred(maps["ventricle"], 1.5), 0.8, 0.03)
        maps["ventricle"] = maps["ventricle"] + maps["horn"]
        maps["outline"] = with_alveus_and_fimbria(maps, template)
        maps["occipital"] = occipital_horns(template)
        maps = {name: blurred(each, 0.75) for name, each in maps.items()}
        maps["depth"] = blurred(maps["intracranial"], 3.0)
        self.names = list(maps)
        self.maps = torch.stack([each[box] for each in maps.values()])[None]
        # The real head only roughly shares the template's borders, so they stay the template's.
        exact = (maps["near"] + blurred(maps["ventricle"], 1.5) * 6).clamp(max=1)
        heads = [real.lerp(template, exact), real.flip(0).roll(1, 0).lerp(template, exact)]
        heads = torch.stack([template, *heads])
        self.heads = torch.stack([heads, heads - blurred(heads, 1.5)], 1)[..., *box]
        self.places = lattice(self.maps.shape[2:], device)[..., *shown]
        self.coarse = lattice(self.flows.shape[2:], device)

    def _flows(self, maps, template):
        x, y, _ = lattice(template.shape, self.device)[0]
        sides, front = (x > MIDLINE, x <= MIDLINE), step(y, MID_HIPPOCAMPUS, 3)
        ventricles = maps["ventricle"] + maps["horn"] + maps["third"]
        fluid = maps["intracranial"] * (1 - maps["brain"] * step(template, 0.65))
        tissue = maps["intracranial"] - fluid
        for side in sides:
            for part in (front, 1 - front):
                yield flow(maps["ventricle"] * side * part, tissue)
        for side in sides:
            horn = maps["horn"] * side
            yield flow(horn, blurred(horn, 7) * (1 - horn) * (1 - maps["hippocampus"]))
        for side in sides:
            for part in (front, 1 - front):
                own = maps["hippocampus"] * side * part
                outside = 1 - maps["hippocampus"]
                yield flow(own, (blurred(own, 2.5) * fluid * 3 + blurred(own, 6)) * outside)
        yield flow(maps["third"], tissue)
        yield flow(fluid * (1 - ventricles), tissue)
        cisterns = fluid * (1 - ventricles) * (blurred(maps["hippocampus"], 4) * 10).clamp(max=1)
        yield flow(cisterns, blurred(cisterns, 8) * tissue * (1 - maps["hippocampus"]))

    def uniform(self, low, high, channels=1):
        return low + (high - low) * torch.rand(self.batch, channels, 1, 1, 1, device=self.device)

    def chance(self, probability):
        return (self.uniform(0, 1) < probability).float()

    def noise(self, spacing, channels=1):
        """Smooth noise that changes over `spacing` mm, with a deviation of about a half."""
        shape = self.places.shape[2:]
        knots = [int(size / spacing) + 2 for size in shape]
        field = torch.randn(self.batch, channels, *knots, device=self.device)
        return functional.interpolate(field, shape, mode="trilinear", align_corners=True)

    def _atrophy(self):
        def u(low, high, channels=1):
            return self.uniform(low, high, channels)

        age = u(0, 1)
        log_ratios = [
            -0.9 + 2.8 * age**1.3 + u(-0.45, 0.45, 4),
            -1.5 + 2.2 * age + u(-0.7, 0.7) + u(-0.3, 0.3, 2),
            u(-0.45, 0.35) - 0.15 * age + u(-0.15, 0.15, 4),
            -0.6 + 1.6 * age + u(-0.3, 0.3),
            -0.3 + 0.7 * age + u(-0.3, 0.35),
            -0.8 + 1.2 * age + u(-0.5, 0.5),
        ]
        log_ratios = torch.cat(log_ratios, 1).flatten(1)
        # A fixed source adds volume steadily; a fixed sink takes a share of what is left.
        rates = torch.where(log_ratios > 0, log_ratios.exp() - 1, log_ratios)
        shift = -torch.einsum("bf,fcxyz->bcxyz", rates, self.flows) / 64
        for _ in range(6):
            shift = shift + sampled(shift, self.coarse + shift)
        return shift * self.stride

    def _places(self):
        centre = self.places.mean((2, 3, 4), keepdim=True)
        strain = 0.04 if self.stride > 1 else 0.075
        linear = strain * torch.randn(self.batch, 3, 3, device=self.device)
        places = self.places + torch.einsum("bij,jxyz->bixyz", linear, (self.places - centre)[0])
        places = places + self.uniform(-4, 4, 3)
        for spacing in (36, 18, 9, 4.5):
            places = places + self.noise(spacing, 3) * spacing * self.uniform(0.03, 0.15)
        return places + sampled(self._atrophy(), places / self.stride)

    def draw(self):
        """Images, and each class's share of each voxel."""
        u, noise, places = self.uniform, self.noise, self._places()
        at = dict(zip(self.names, sampled(self.maps, places).split(1, 1), strict=True))
        chosen = self.heads[torch.randint(3, [self.batch], device=self.device)]
        head, detail = sampled(chosen, places).split(1, 1)
        inside, ventricle, hippocampus, amygdala, deep, stem, brain = (
            step(at[name], 0.5)
            for name in (
                *("intracranial", "ventricle", "hippocampus", "amygdala", "deep", "stem", "brain"),
            )
        )
        horns = step(at["occipital"] + 0.15 * noise(25), u(0.15, 1.0), 0.03)
        ventricle = torch.maximum(ventricle, horns * (at["occipital"] > 0.02))
        outline, free = step(at["outline"], 0.5) * (1 - ventricle), 1 - at["near"]
        folds = (noise(3) * u(0, 0.3) + noise(6) * u(0, 0.4)) * (head * (2.1 - head)).clamp(min=0)
        folded = head + detail * u(0, 2.5) * (0.4 + 0.6 * free) + folds * (0.3 + 0.7 * free)
        nuclei = (hippocampus + amygdala + deep).clamp(max=1)
        tissue = brain * step(folded, 0.52 + u(-0.1, 0.3) * free)
        tissue = torch.maximum(tissue, (nuclei + stem + outline).clamp(max=1)) * (1 - ventricle)
        white = step(folded, 1.47 + u(-0.1, 0.28) * (0.4 + 0.6 * free), 0.08)
        white = torch.maximum(white, torch.maximum(stem, step(at["lining"] * free, 0.97, 0.01)))
        white = white * (1 - nuclei) * tissue
        hippocampus = hippocampus * (1 - ventricle)

        # On a scale where CSF is 0, grey matter 1 and white matter 2.
        level = (tissue + white).lerp(folded.clamp(-0.3, 2.3), u(0, 0.65) * (1 - ventricle))
        own = 1 + (head - 1) * u(0.4, 1.4) + u(-0.15, 0.2) + detail * u(0, 1)
        level = level.lerp(own.clamp(min=0.45), nuclei * (1 - ventricle))
        level = level + at["rim"].clamp(max=1) * hippocampus * u(0, 0.8) * (1 + noise(8))
        level = level.lerp(head.clamp(min=1.2), stem * (1 - ventricle) * u(0.5, 1))
        level = self._with_blemishes(level, at, ventricle, tissue, white, hippocampus)
        scalp = (head + 1 + detail * u(0, 2)).clamp(min=0) * (noise(12) * u(0, 0.7)).exp()
        scalp = scalp * u(0.6, 1.3) * (noise(3) * u(0, 0.4)).exp() - 1
        dura = step(-(at["depth"] - u(0.3, 0.48)).abs(), -0.05, 0.02) * step(noise(14), u(-0.5, 1))
        level = scalp.lerp(u(0.2, 1.3), dura).lerp(level, inside)

        image = self._scanned(level)
        loose = step(at["depth"] + 0.1 * noise(10), u(0.2, 0.6), 0.001)
        tight = step(blurred(tissue + ventricle, 1.5) + 0.1 * noise(8), u(0.15, 0.5), 0.001)
        tight = torch.maximum(tight, step(at["depth"], 0.995, 0.0005) * self.chance(0.8))
        stripped = torch.maximum(tight.lerp(loose, self.chance(0.5)), ventricle + nuclei).round()
        kept = stripped.clamp(max=1).lerp(torch.ones_like(image), self.chance(0.6))
        shares = {
            "csf": (inside - tissue - ventricle).clamp(min=0),
            "grey": tissue - white,
            "white": white,
            "ventricle": ventricle,
            "hippocampus": outline,
            "amygdala": amygdala * (1 - ventricle) * (1 - outline),
        }
        return (image * kept).clamp(0, 2), {name: each * kept for name, each in shares.items()}

    def _with_blemishes(self, level, at, ventricle, tissue, white, hippocampus):
        """Choroid plexus, vessels, white-matter lesions and small cysts."""
        u, noise = self.uniform, self.noise
        holds_plexus = at["core"] + at["horn"] * self.chance(0.4) * 0.7
        plexus = holds_plexus.clamp(max=1) * step(noise(3) + noise(10), u(0.2, 1.4))
        strands = at["choroid"] * step(noise(2.5) + noise(7), u(-0.4, 0.8))
        plexus = ventricle * torch.maximum(plexus, strands)
        level = level.lerp(u(0.3, 1.1), plexus)
        vessels = (1 - tissue - ventricle).clamp(min=0) * step(noise(2), u(0.4, 1.6))
        level = level.lerp(u(0.4, 2.2), vessels * 0.8)
        lesions = step(at["lining"] + 0.5 * noise(9) + 0.2 * noise(3), u(0.6, 2.2), 0.12)
        level = level.lerp(u(0.8, 1.6), lesions * white * (1 - at["near"]))
        cysts = (white + hippocampus).clamp(max=1) * step(noise(1.5), u(1.2, 2.4))
        return level.lerp(u(0, 0.6), cysts)

    def _scanned(self, level):
        """Intensities with white matter near 1, as the product scales a real scan."""
        u, noise = self.uniform, self.noise
        grey = u(0.5, 0.8) + noise(30) * u(0, 0.06)
        csf = grey * u(0.08, 0.55)
        image = csf * (level + 1).clamp(0, 1) + (grey - csf) * level.clamp(0, 1)
        image = image + (1 - grey) * (level - 1).clamp(0, 1) + 0.3 * (level - 2).clamp(min=0)
        image = image * (noise(70) * u(0, 0.3) + noise(25) * u(0, 0.1) + u(-0.12, 0.12)).exp()
        image = image * (1 + noise(2.5) * u(0, 0.06))
        widths = np.random.default_rng(torch.randint(2**31, []).item()).random(4)
        sigma = 0.3 + 0.4 * widths[3] + 0.7 * widths[:3] ** 4
        grain = torch.randn(2, *image.shape, device=self.device) * u(0, 1) ** 1.5 * 0.11
        real, imaginary = blurred(grain, 0.3 + 0.35 * widths[0])
        return torch.hypot(blurred(image, sigma) + real, imaginary)
