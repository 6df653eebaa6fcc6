from snn_fast import __version__

project, release = "snn_fast", __version__
extensions = ["sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_show_copyright = False
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_ivar = True
default_role = "literal"
