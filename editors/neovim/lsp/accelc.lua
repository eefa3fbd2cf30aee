---@type vim.lsp.Config
return { cmd = { "accelc", "lsp" }, filetypes = { "accel", "yaml", "sh" }, root_markers = { ".git" } }
