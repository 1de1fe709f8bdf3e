# Each study changes one recipe in the ways that a table of a paper does. Its first variant is the reference.

blocks:  # EDRNet, Table 3
  recipe: edrnet-kitti
  variants:
    edges + edge loss + SADRT: {}
    none: {model_config.edges: none, model_config.sadrt: false, loss_config.alpha: 0}
    edges: {model_config.sadrt: false, loss_config.alpha: 0}
    edge loss: {model_config.edges: none, model_config.sadrt: false}
    SADRT: {model_config.edges: none, loss_config.alpha: 0}
    edges + edge loss: {model_config.sadrt: false}
    edges + SADRT: {loss_config.alpha: 0}
    edge loss + SADRT: {model_config.edges: none}

edge-place:  # EDRNet, Table 4
  recipe: edrnet-kitti
  variants:
    encoder layer 4: {}
    encoder layer 1: {model_config.edges_at: encoder1}
    decoder layer 1: {model_config.edges_at: decoder1}
    decoder layer 4: {model_config.edges_at: decoder4}

edge-operator:  # EDRNet, Table A2
  recipe: edrnet-kitti
  variants:
    Canny: {}
    Sobel: {model_config.edges: sobel}
    Prewitt: {model_config.edges: prewitt}

losses:  # EDRNet, Table 6
  recipe: edrnet-kitti
  variants:
    composite: {}
    L1: {loss: l1}
    smooth L1: {loss: smooth_l1}
    hybrid: {loss: hybrid}

loss-terms:  # EDRNet, Table 7
  recipe: edrnet-kitti
  variants:
    all: {}
    no edge matching: {loss_config.alpha: 0}
    no L1: {loss_config.beta: 0}
    no total variation: {loss_config.gamma: 0}
    no Dice: {loss_config.delta: 0}

loss-weights:  # EDRNet, Tables A3 to A5
  recipe: edrnet-kitti
  variants:
    0.3, 0.2, 0.2, 0.3: {}
    alpha 0.2: {loss_config.alpha: 0.2}
    alpha 0.4: {loss_config.alpha: 0.4}
    alpha 0.5: {loss_config.alpha: 0.5}
    beta 0.4: {loss_config.beta: 0.4}
    beta 0.6: {loss_config.beta: 0.6}
    beta 0.8: {loss_config.beta: 0.8}
    gamma 0.3, delta 0.2: {loss_config.gamma: 0.3, loss_config.delta: 0.2}
    gamma 0.3: {loss_config.gamma: 0.3}
    delta 0.2: {loss_config.delta: 0.2}

regularisers:  # EDRNet, section A.4
  recipe: edrnet-kitti
  variants:
    neither: {}
    dropout: {model_config.dropout: 0.1}
    weight norm: {model_config.weight_norm: true}
    both: {model_config.dropout: 0.1, model_config.weight_norm: true}

dfu:  # DFU, Tables 4 and 1
  recipe: ednet-kitti
  variants:
    ED-Net alone: {}
    plain guidance: {recipe: dfu-kitti, model: ednet-single+dfu1, model_config.dfu_confidence: false, model_config.dfu_adaptive: false}
    confidence: {recipe: dfu-kitti, model: ednet-single+dfu1, model_config.dfu_adaptive: false}
    GARF: {recipe: dfu-kitti, model: ednet-single+dfu1, model_config.dfu_confidence: false}
    confidence + GARF: {recipe: dfu-kitti, model: ednet-single+dfu1}
    two layers: {recipe: dfu-kitti, model: ednet-single+dfu2}
    three layers: {recipe: dfu-kitti}

small:  # each paper's main blocks, in edrnet-small
  recipe: edrnet-small
  only_by_name: true
  variants:
    all: {}
    no Canny edges: {model_config.canny: false}
    no routing or sparse activation: {model_config.sadrt: false}
    no spatial propagation: {model_config.propagation: false}
    no DFU: {model_config.dfu: false}
    none of the four: {model_config.canny: false, model_config.sadrt: false, model_config.propagation: false, model_config.dfu: false}

real-time:  # the papers' blocks in the real-time network of release 0.1.0
  recipe: edrnet-rt-v1
  only_by_name: true
  variants:
    reference: {}
    Canny edges: {model_config.canny: true}
    SADRT: {model_config.sadrt: true}
    MobileNetV2 block: {model_config.inverted: true}
    confidence-aware upsampling: {model_config.gated: true}
    composite loss: {loss: composite}
    no geodesic mean: {model_config.geodesic: false}
