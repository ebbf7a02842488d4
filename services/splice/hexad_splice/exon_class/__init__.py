"""The `exon-class` task: whether an exon is constitutive, or how it is alternative."""
