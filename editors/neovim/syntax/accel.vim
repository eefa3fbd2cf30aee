if exists('b:current_syntax')
  finish
endif

syntax match accelBlock /\v(^|[{,])@1<=\s*\zs[a-z_]+\ze\s*["'{]/
syntax match accelField /\v<\h\w*\ze\s*\+?\=[^=]/
syntax match accelFunction /\v<[a-z_]+\ze\(/
syntax match accelNumber /\v<\d[0-9A-Za-z_.]*(e@1<=[-+]\d+)?/
syntax keyword accelKeyword import param let extends for in if then else
syntax keyword accelConstant true false null self
syntax match accelComment /\v(#|\/\/).*$/

syntax cluster accelValue contains=accelFunction,accelNumber,accelKeyword,accelConstant,accelString,accelParentheses
syntax region accelParentheses start=/(/ end=/)/ contained transparent contains=@accelValue
syntax region accelInsertion matchgroup=accelEscape start=/\\(/ end=/)/ contained contains=@accelValue
syntax match accelEscape /\v\\([nt"\\]|u\{\x+\})/ contained
syntax match accelKeptInsertion /\\\\(/ contained

" Of two regions that start at one place the later wins, so the block strings come last.
syntax region accelString start=/"/ end=/"\|$/ contains=accelEscape,accelInsertion
syntax region accelString start=/'/ end=/'\|$/
syntax region accelString start=/"""/ end=/"""/ contains=accelKeptInsertion,accelInsertion
syntax region accelString start=/'''/ end=/'''/
syntax sync fromstart

highlight default link accelBlock Structure
highlight default link accelField Identifier
highlight default link accelFunction Function
highlight default link accelNumber Number
highlight default link accelKeyword Keyword
highlight default link accelConstant Constant
highlight default link accelComment Comment
highlight default link accelString String
highlight default link accelEscape Special
highlight default link accelKeptInsertion Special

let b:current_syntax = 'accel'
