"""The default method: ACI on signed scores that an online scale has normalized."""

from streamconf.kernels.methods import aci

SETTINGS, KEY, TAIL, TICKET, NOTE = aci.SETTINGS, aci.KEY, aci.TAIL, aci.TICKET, aci.NOTE
prepare, threshold, observe = aci.prepare, aci.threshold, aci.observe
absorb, forget = aci.absorb, aci.forget
