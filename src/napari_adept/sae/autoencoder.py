"""Stage 3: one sigmoid hidden layer and a linear decoder, guided by the regression's predictions."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from napari_adept.numerics.tensors import truncated_svd
from napari_adept.parameters.sae import SaeParameters
from napari_adept.progress import Progress, Steps
from napari_adept.sae.dropout_test import DropoutTest
from napari_adept.sae.regression import Regression

_BATCH = 128
_HIDDEN_GENES = 0.25
_PAPER_L2 = 1e-6
_CURVE_UPDATES = 4


@dataclass(frozen=True)
class Guide:
    """Makes the part of the prediction matrix I_P that was not observed."""

    test: DropoutTest
    regression: Regression

    def fill(self, values: Tensor, predictors: Tensor | None = None) -> Tensor:
        return self.regression.predict(values if predictors is None else predictors) * self.test.likely_dropouts(values)


@dataclass(frozen=True)
class TrainingData:
    """Cells x input genes."""

    counts: Tensor
    values: Tensor
    neighbour_values: Tensor | None
    guide: Guide


class Autoencoder(nn.Module):
    """Starts as a principal component analysis, so that a short training is enough."""

    means: Tensor
    start: Tensor

    def __init__(self, data: TrainingData, params: SaeParameters) -> None:
        super().__init__()
        is_paper = params.loss == "paper"
        inputs = data.values + data.guide.fill(data.values) if is_paper else data.values
        self.register_buffer("means", inputs.mean(dim=0))
        spread = (inputs.std(dim=0) + 0.05).sqrt()
        strengths, directions = truncated_svd((inputs - self.means).div_(spread), params.hidden_width)
        scale = len(inputs) ** 0.5 / (strengths[0] * strengths.clamp(min=strengths[0] / 100) + 1e-9).sqrt()
        self.register_buffer("start", directions * scale / spread[:, None])
        n_genes, width = self.start.shape
        self.mixing = nn.Parameter(torch.eye(width))
        self.correction = nn.Parameter(torch.zeros(n_genes, width))
        self.hidden_bias = nn.Parameter(torch.zeros(width))
        self.decoder = nn.Parameter(torch.zeros(width, n_genes))
        non_zero_means = inputs.sum(dim=0) / (inputs > 0).sum(dim=0).clamp(min=1)
        self.output_bias = nn.Parameter(non_zero_means if is_paper else (data.counts.mean(dim=0) + 1e-4).log())
        # Learned from zero: the regression and the neighbours count as far as they predict hidden genes.
        self.guide_weight = nn.Parameter(torch.tensor(float(is_paper)), requires_grad=not is_paper)
        self.neighbour_weight = nn.Parameter(torch.zeros(width))

    @property
    def encoder(self) -> Tensor:
        return self.start @ self.mixing + self.correction

    def activate(self, own: Tensor, neighbours: Tensor | None) -> Tensor:
        """From the cell's and its neighbours' inputs, both already through `encoder`."""
        total = own if neighbours is None else own + self.neighbour_weight * neighbours
        return 2 * torch.sigmoid(total + self.hidden_bias) - 1

    def paper_loss(self, filled: Tensor) -> Tensor:
        """Eq. 4-5: squared error over the non-zero entries of I_P, with an L2 penalty."""
        rebuilt = self.activate((filled - self.means) @ self.encoder, None) @ self.decoder + self.output_bias
        error = ((rebuilt - filled).square() * (filled > 0)).sum() / (filled > 0).sum().clamp(min=1)
        return error + _PAPER_L2 * (self.encoder.square().sum() + self.decoder.square().sum())

    def hidden_gene_loss(
        self, counts: Tensor, values: Tensor, fill: Tensor, near: Tensor | None, hidden: Tensor
    ) -> Tensor:
        """Nats per molecule lost on the genes that the encoder was not shown. Zeros count like any value."""
        encoder = self.encoder * (~hidden)[:, None] / (1 - _HIDDEN_GENES)
        own = (values - self.means) @ encoder + self.guide_weight * (fill @ encoder)
        code = self.activate(own, None if near is None else (near - self.means) @ encoder)
        targets = counts[:, hidden]
        log_shares = (code @ self.decoder[:, hidden] + self.output_bias[hidden]).log_softmax(dim=1)
        average = self.output_bias[hidden].detach().log_softmax(dim=0)
        return (targets * (average - log_shares)).sum() / targets.sum().clamp(min=1)


def train(data: TrainingData, params: SaeParameters, device: str) -> Steps[tuple[Autoencoder, list[float]]]:
    random = torch.Generator().manual_seed(params.seed)
    model = Autoencoder(data, params).to(device)
    groups = [
        ([model.correction], model.start.std().item()),
        ([model.mixing, model.hidden_bias, model.output_bias, model.guide_weight], 1.0),
        ([model.decoder], 3.0),
        ([model.neighbour_weight], 10.0),
    ]
    optimiser = torch.optim.Adam([{"params": group, "lr": params.learning_rate * factor} for group, factor in groups])
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, params.steps)
    losses: list[float] = []
    for step in range(params.steps):
        shows_curve = step % max(1, params.steps // _CURVE_UPDATES) == 0
        yield Progress("Training the autoencoder", step, params.steps, list(losses) if shows_curve else None)
        batch = torch.randperm(len(data.values), generator=random)[:_BATCH]
        values = data.values[batch]
        with torch.enable_grad():
            if params.loss == "paper":
                loss = model.paper_loss((values + data.guide.fill(values)).to(device))
            else:
                hidden = torch.rand(values.shape[1], generator=random) < _HIDDEN_GENES
                fill = data.guide.fill(values, torch.where(hidden, model.means.cpu(), values))
                near = None if data.neighbour_values is None else data.neighbour_values[batch].to(device)
                inputs = (tensor.to(device) for tensor in (data.counts[batch], values, fill))
                loss = model.hidden_gene_loss(next(inputs), next(inputs), next(inputs), near, hidden.to(device))
            optimiser.zero_grad()
            loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
    return model.cpu().requires_grad_(False), losses
