---@type vim.lsp.Config
return { cmd = { "accelc", "lsp" }, filetypes = { "accel", "yaml" }, root_markers = { ".git" } }
