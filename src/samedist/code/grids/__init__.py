"""The original's columns as sorted values, bins, trees and levels."""
