vim.filetype.add({ extension = { accel = "accel" } })
