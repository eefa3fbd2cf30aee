---@type vim.lsp.Config
return { cmd = { "accelc", "lsp" }, filetypes = { "accel" }, root_markers = { ".git" } }
