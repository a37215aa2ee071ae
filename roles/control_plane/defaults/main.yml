---
control_plane_revert: false
